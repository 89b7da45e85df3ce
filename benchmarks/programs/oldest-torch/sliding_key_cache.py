"""Keeps the latest keys of a stream in a fixed cache that shifts by one each step. After pytorch/pytorch#159855."""

import torch

torch.manual_seed(0)


class Cache:
    def __init__(self, heads, length, width):
        self.keys = torch.randn(1, heads, length, width)

    def update(self, new_key):
        window = torch.cat((self.keys[:, :, 1:, :], new_key), dim=-2)
        self.keys.copy_(window)
        return self.keys


@torch.compile
def decode(cache, key, query):
    keys = cache.update(key)
    return (keys * query).sum(-1).softmax(-1)


cache = Cache(2, 5, 16)
with torch.no_grad():
    for step in range(4):
        weights = decode(cache, torch.randn(1, 2, 1, 16), 0.3 * torch.randn(1, 2, 1, 16))
        print(step, [round(v, 2) for v in weights[0, 0].tolist()])
print("cache", [round(v, 2) for v in cache.keys[0, 1, :, 0].tolist()])
