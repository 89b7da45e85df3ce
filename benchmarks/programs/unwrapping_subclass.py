"""Use a tensor subclass that unwraps itself for every operation. After pytorch/pytorch#175841."""

import torch

torch.manual_seed(0)


class Metres(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        plain = [a.as_subclass(torch.Tensor) if isinstance(a, cls) else a for a in args]
        return func(*plain, **(kwargs or {}))


@torch.compile(backend="eager")
def area(side):
    return torch.square(side)


print(area(torch.arange(3.0).as_subclass(Metres)).tolist())
