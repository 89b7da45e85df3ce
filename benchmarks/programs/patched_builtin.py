"""Shadow a builtin with a global after the first call. After pytorch/pytorch#118156."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def magnitude(x):
    return abs(x) + 1


x = torch.tensor([-2.0, 3.0])
print(magnitude(x).tolist())
abs = torch.square
print(magnitude(x).tolist())
