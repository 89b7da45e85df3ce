"""Adds the uplink and downlink responses of a complex channel. After pytorch/pytorch#162561."""

import torch

torch.manual_seed(0)


@torch.compile
def round_trip(uplink, downlink, leakage):
    return uplink + (downlink + leakage)


for _ in range(3):
    uplink, downlink, leakage = (torch.randn(6, 4, dtype=torch.cdouble).T for _ in range(3))
    print(round_trip(uplink, downlink, leakage).abs().sum(1))
