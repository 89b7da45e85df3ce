"""Shapes a tone more or less strongly depending on its mean level. After pytorch/pytorch#160730."""

import torch

torch.manual_seed(0)
torch._dynamo.config.capture_scalar_outputs = True


@torch.compile
def shape(x):
    drive = x.tan().expand(4, 6, 1)
    if drive.mean().item() > 0.5:  # noqa: SIM108
        drive = drive - drive * 0.5
    else:
        drive = drive + drive * 0.5
    return drive.sin()


out = shape(torch.rand(4, 6, 1))
print([round(v, 3) for v in out.mean((1, 2)).tolist()])
