"""Keep a cache of the most recently used prompts beside a compiled step. After pytorch/pytorch#198189."""

import collections

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def score(cache, key, x):
    cache.move_to_end(key)
    return x * cache[key]


cache = collections.OrderedDict(first=torch.rand(3), second=torch.rand(3), third=torch.rand(3))
for key in ("first", "second", "first"):
    print(f"{score(cache, key, torch.ones(3)).sum():.3f}", next(iter(cache)))
