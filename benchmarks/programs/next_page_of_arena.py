"""Reach from one page of an arena into the next, and count a visit there. After pytorch/pytorch#140171."""

import torch

torch.manual_seed(0)


@torch.compile
def visit_next(page):
    following = page.as_strided((4,), (1,), 4)
    following += 1
    return following.sum()


arena = torch.rand(12)
for _ in range(3):
    print(f"{visit_next(arena[:4]):.3f} {arena.sum():.3f}")
