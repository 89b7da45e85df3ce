"""Run a complex convolution on the conjugate of a spectrum. After pytorch/pytorch#171850."""

import torch

torch.manual_seed(0)

conv = torch.nn.Conv1d(2, 3, 3, dtype=torch.complex64)


@torch.compile
def respond(spectrum):
    return conv((spectrum * 2).conj()).abs()


for _ in range(2):
    print(f"{respond(torch.randn(1, 2, 8, dtype=torch.complex64)).sum():.3f}")
