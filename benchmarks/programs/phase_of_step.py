"""Shift a signal by the step's place in a cycle. After pytorch/pytorch#197716."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager", dynamic=True)
def shift(signal, step):
    return signal * 2 + float(step % 4)


signal = torch.arange(3.0)
for step in (5, 6, 11):
    print(shift(signal, step).tolist())
