"""Mix a channels-last map with its own padded mirror image. After pytorch/pytorch#196681."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def mix(maps):
    active = F.gelu(maps)
    extra = maps.shape[-1] - maps.shape[1]
    left = F.pad(active, (0, 0, 0, 0, 0, extra), value=0.25)
    right = F.pad(active.permute(3, 2, 1, 0), (0, 0, 0, extra), value=0.25)
    return left @ right


for _ in range(2):
    out = mix(torch.randn(1, 8, 34, 34).to(memory_format=torch.channels_last))
    print(f"{out.mean():.3f} {out.std():.3f} {out[1, 0].mean():.3f}")
