"""Rescales lengths with subclass dispatch toggled, then uses a unit subclass. After pytorch/pytorch#182318."""

import torch

torch.manual_seed(0)


class Metres(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        result = super().__torch_function__(func, types, args, kwargs or {})
        return result.abs() if func is torch.sub else result


@torch.compile
def rescale(lengths):
    with torch._C.DisableTorchFunctionSubclass():
        lengths = lengths * 0.3048
        dispatch = torch._C._EnableTorchFunction()
        del dispatch
    return lengths


for _ in range(3):
    lengths = rescale(torch.rand(4))
    gap = torch.sub(lengths.as_subclass(Metres), 1.0)
    print(type(gap).__name__, [round(value, 4) for value in gap.tolist()])
