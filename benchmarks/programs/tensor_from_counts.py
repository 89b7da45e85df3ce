"""Build a float tensor from changing lists of counts. After pytorch/pytorch#135432."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def shares(counts):
    values = torch.Tensor(counts)
    return values / values.sum()


for counts in ([2, 6], [3, 9], [5, 5]):
    print([round(v, 3) for v in shares(counts).tolist()])
