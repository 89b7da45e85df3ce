"""Pick the strongest phase with a very sharp softmax. After pytorch/pytorch#163932."""

import torch

torch.manual_seed(0)


@torch.compile
def select(pairs, sharpness):
    scores = pairs.view(-1, 2).sin_().T[0] * sharpness
    return scores, scores.softmax(0)


for _ in range(2):
    print(select(torch.randn(6, 7), torch.tensor([1e14]))[1].round(decimals=3))
