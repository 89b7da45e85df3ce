"""Take four Newton steps in a while_loop with a plain integer counter. After pytorch/pytorch#166525."""

import torch

torch.manual_seed(0)


@torch.compile
def root(value):
    def unfinished(count, guess):
        return count < 4

    def refine(count, guess):
        return count + 1, (guess + value / guess) / 2

    return torch.while_loop(unfinished, refine, (0, torch.ones_like(value)))[1]


for _ in range(2):
    print(f"{root(torch.rand(5) + 1).sum():.3f}")
