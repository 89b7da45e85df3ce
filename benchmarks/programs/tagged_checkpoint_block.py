"""Return a tag naming the tree path of a checkpointed block. After pytorch/pytorch#173221."""

import torch
from torch.utils._pytree import MappingKey, SequenceKey
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


def block(x):
    where = (MappingKey("encoder"), SequenceKey(2))
    return x.tanh(), f"block {where}"


@torch.compile(backend="aot_eager", fullgraph=True)
def run(x):
    return checkpoint(block, x, use_reentrant=False)


for _ in range(2):
    out, tag = run(torch.randn(3, requires_grad=True))
    print(tag, out.detach().round(decimals=3))
