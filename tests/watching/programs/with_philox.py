"""A GPU's random numbers: Inductor's Triton kernels draw them with Philox, here under Triton's interpreter."""

import torch
from torch import nn

from compilewatch.engine.internals.triton_interpreter import start_interpreting

start_interpreting()
torch.manual_seed(0)
weight = nn.Parameter(torch.ones(24))


@torch.compile
def draws_three_times(x):
    return nn.functional.dropout(nn.functional.dropout(x * weight, 0.2).sin(), 0.1) + torch.randn_like(x)


for _ in range(3):
    draws_three_times(torch.randn(5, 24)).sum().backward()
