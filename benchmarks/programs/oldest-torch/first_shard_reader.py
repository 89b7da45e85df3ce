"""Takes the first batch from a reader that keeps count of its open shards. After pytorch/pytorch#157149."""

import torch

torch.manual_seed(0)
status = {"open": 0, "closed": 0}


def read(data):
    status["open"] += 1
    try:
        for shard in data.chunk(3):
            yield shard - shard.mean()
    finally:
        status["open"] -= 1
        status["closed"] += 1


@torch.compile
def peek(data):
    return next(read(data)).abs().sum()


for _ in range(2):
    print(round(peek(torch.randn(9)).item(), 3), status)
