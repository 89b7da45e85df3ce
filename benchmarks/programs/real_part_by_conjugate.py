"""Add a spectrum to its conjugate. After pytorch/pytorch#148950."""

import torch

torch.manual_seed(0)


@torch.compile
def doubled_real(spectrum):
    return spectrum.conj() + spectrum


for _ in range(3):
    print(f"{doubled_real(torch.fft.fft(torch.randn(8))).abs().sum():.3f}")
