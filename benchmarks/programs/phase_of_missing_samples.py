"""Take the phase of real samples, some of which are missing. After pytorch/pytorch#143978."""

import torch

torch.manual_seed(0)


@torch.compile
def phases(samples):
    return samples.log().angle()


for _ in range(3):
    out = phases(torch.randn(20))
    print(int(out.isnan().sum()), f"{out.nansum():.3f}")
