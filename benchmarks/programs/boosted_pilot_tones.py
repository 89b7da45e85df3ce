"""Boost the pilot tones at the start of each block of a signal. After pytorch/pytorch#198102."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def boost(signal, gain):
    signal.unfold(-1, 2, 6).mul_(gain)
    return signal.square().mean()


signal = torch.rand(3, 18) + 0.5
for _ in range(3):
    power = boost(signal, 1.25)
    print(f"{power:.3f} {signal.sum():.3f}")
