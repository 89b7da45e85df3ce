"""Share a reward between the scaled bfloat16 scores that tie for the best. After pytorch/pytorch#195214."""

import torch

torch.manual_seed(0)


@torch.compile
def winners(scores):
    scaled = scores / 2.7
    best = scaled.amax(dim=-1, keepdim=True)
    return (scaled == best).sum(dim=-1), best


for _ in range(3):
    counts, best = winners(torch.randn(5, 64).bfloat16())
    print(counts.tolist(), f"{best.float().mean():.1f}")
