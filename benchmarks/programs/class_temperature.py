"""Change a temperature that is kept on the class. After pytorch/pytorch#176851."""

import torch
from torch import nn

torch.manual_seed(0)


class Scorer(nn.Module):
    temperature = 1.0

    def forward(self, logits):
        return (logits / type(self).temperature).softmax(-1)


scorer, logits = torch.compile(Scorer(), backend="eager"), torch.randn(5)
for step in range(12):
    Scorer.temperature = 1.0 if step < 8 else 0.25
    print(f"{scorer(logits).max():.3f}")
