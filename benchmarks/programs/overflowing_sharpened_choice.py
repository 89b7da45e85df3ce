"""Sharpen scores until they overflow and look for bad weights. After pytorch/pytorch#161150."""

import torch

torch.manual_seed(0)


@torch.compile
def weights(scores, gain):
    return (scores * gain * gain * gain).softmax(0)


for gain in (1.5, 1e14):
    print(weights(torch.randn(2, 4), torch.tensor([gain])).round(decimals=3))
