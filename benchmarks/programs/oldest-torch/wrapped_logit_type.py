"""Wraps classifier outputs in a small tensor type of their own. After pytorch/pytorch#180840."""

import torch

torch.manual_seed(0)


class Logits(torch.Tensor):
    def __new__(cls, values):
        return super().__new__(cls, values)


@torch.compile
def classify(x, weight):
    return Logits(x @ weight)


out = classify(torch.randint(0, 4, (2, 3)).float(), torch.randint(-2, 3, (3, 4)).float())
print(type(out).__name__, out.tolist())
