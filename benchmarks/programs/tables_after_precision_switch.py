"""Build position tables before and after the default precision is raised. After pytorch/pytorch#184405."""

import torch

torch.manual_seed(0)


@torch.compile
def tables():
    steps = torch.arange(4.0)
    return steps / 3, torch.ones(4), torch.zeros(4), torch.tensor([0.1, 0.7])


for precision in (torch.float32, torch.float64, torch.float32):
    torch.set_default_dtype(precision)
    for table in tables():
        print(table.dtype, [round(v, 4) for v in table.tolist()])
