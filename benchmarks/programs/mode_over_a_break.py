"""Use a torch function mode across a graph break. After pytorch/pytorch#182317."""

import torch
from torch.overrides import TorchFunctionMode

torch.manual_seed(0)


@torch.compile(backend="eager")
def doubled(x):
    class Double(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            return result * 2 if function is torch.sin else result

    with Double():
        return torch.sin(x) + 1


for _ in range(3):
    x = torch.rand(3)
    print(f"{doubled(x).sum():.3f} {torch.sin(x).sum():.3f}")
