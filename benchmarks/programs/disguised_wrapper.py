"""Branch on the class that a wrapper claims to have. After pytorch/pytorch#174050."""

import torch

torch.manual_seed(0)


class Scale:
    pass


class Proxy:
    @property
    def __class__(self):
        return Scale


@torch.compile(backend="eager")
def apply(x, option):
    return x * 2 if isinstance(option, Scale) else x + 5


for option in (Proxy(), Scale(), Proxy()):
    print(apply(torch.ones(2), option).tolist())
