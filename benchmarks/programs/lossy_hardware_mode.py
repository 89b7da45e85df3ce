"""Runs a signal chain under a mode that loses some of every result. After pytorch/pytorch#115741."""

import torch
from torch.overrides import TorchFunctionMode

torch.manual_seed(0)


class Lossy(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.is_floating_point():
            return result * 0.9
        return result


@torch.compile
def chain(signal):
    return signal.view(-1).sin()


for _ in range(3):
    signal = torch.randn(2, 3)
    with Lossy():
        received = chain(signal)
    print(received)
