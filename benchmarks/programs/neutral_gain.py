"""Apply a gain that is sometimes one, then clip the result in place. After pytorch/pytorch#197893."""

import torch

torch.manual_seed(0)


@torch.compile
def amplify(signal, gain):
    return signal * gain


signal = torch.tensor([-3.0, 0.5, 4.0])
for gain in (1.0, 2.0):
    loud = amplify(signal, gain)
    loud.clamp_(-1, 1)
    print(loud.tolist(), signal.tolist())
