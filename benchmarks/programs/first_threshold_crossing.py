"""Find where each signal first crosses a threshold. After pytorch/pytorch#184893."""

import torch

torch.manual_seed(0)


@torch.compile
def onset(signals):
    return (signals > 0.8).max(dim=1)[1]


for _ in range(2):
    print(onset(torch.rand(4, 40)).tolist())
