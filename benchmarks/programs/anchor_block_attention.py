"""Turns scores into attention weights over an allowed block. After pytorch/pytorch#196570."""

import torch

torch.manual_seed(0)


@torch.compile
def attention_weights(scores):
    length = scores.shape[0]
    positions = torch.arange(length)
    bias = torch.full((length, length), -1e4)
    bias[positions[None, :], positions[:, None]] = 0.0
    return (scores + bias).softmax(-1)


for _ in range(3):
    weights = attention_weights(torch.randn(16, 16))
    print(weights.amax(-1)[:5])
