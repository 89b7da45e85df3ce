"""Fill a scratch tensor with a custom operator, then read it. After pytorch/pytorch#127821."""

import torch

torch.manual_seed(0)


@torch.library.custom_op("packing::join_into", mutates_args=("out",))
def join_into(out: torch.Tensor, parts: list[torch.Tensor]) -> None:
    out.copy_(torch.cat(parts))


@torch.compile
def packed_norm(a, b):
    scratch = torch.ones(6)
    join_into(scratch, [a, b])
    return scratch.square().sum()


for step in range(2):
    print(packed_norm(torch.arange(3.0), torch.full((3,), step + 2.0)).item())
