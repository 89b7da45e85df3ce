"""Look up a shuffled sample of squashed scores. After pytorch/pytorch#188223."""

import torch

torch.manual_seed(0)
scores = torch.rand(4, 8)


@torch.compile
def sample():
    return torch.take(torch.sigmoid_(scores), torch.randperm(10))


with torch.no_grad():
    for _ in range(3):
        print(f"{sample().sum():.3f}")
