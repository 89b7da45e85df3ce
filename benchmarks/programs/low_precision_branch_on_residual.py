"""Add a bfloat16 projection to a float32 residual stream. After pytorch/pytorch#159492."""

import torch

torch.manual_seed(0)
project = torch.nn.Linear(8, 8, bias=False).bfloat16()
with torch.no_grad():
    project.weight.copy_(torch.randint(-2, 3, (8, 8)))


@torch.compile
def block(tokens, residual):
    return project(tokens) + residual


tokens = torch.randint(-3, 4, (4, 8)).bfloat16()
result = block(tokens, torch.randn(4, 8))
print(result.dtype, [round(v, 2) for v in result.sum(1).tolist()])
