"""Measure the energy of bands of bins, the last band being narrower. After pytorch/pytorch#197080."""

import torch

torch.manual_seed(0)

OPTIONS = {"post_grad_fusion_options": {"normalization_aten_pass": {}}}


@torch.compile(options=OPTIONS)
def band_energies(spectrum):
    bands = spectrum.split(6, dim=1)
    return torch.stack([band.square().mean(1) for band in bands], dim=1)


for bins in (20, 26):
    energies = band_energies(torch.randn(3, bins))
    print(bins, [round(v, 3) for v in energies.mean(0).tolist()])
