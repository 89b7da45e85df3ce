"""Give a tensor subclass a method through attribute lookup. After pytorch/pytorch#194323."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def brighten(offset):
    class Pixels(torch.Tensor):
        def __getattr__(self, name):
            if name == "shifted":
                return lambda amount: self + amount
            return None

    return Pixels([0.25, 0.5]).shifted(offset)


for level in (1.0, 2.0):
    print(brighten(torch.full((2,), level)).tolist())
