"""Cut a wave into overlapping frames, and rectify them in place. After pytorch/pytorch#165409."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def envelope(wave):
    frames = (wave - wave.mean()).unfold(0, 4, 2)
    frames.clamp_(min=0)
    return frames.mean(dim=1)


for _ in range(3):
    print([round(v, 3) for v in envelope(torch.randn(12)).tolist()])
