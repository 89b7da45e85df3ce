"""Train a classifier on channels-last volumes pooled to a grid of peaks. After pytorch/pytorch#197888."""

import torch
from torch import nn

torch.manual_seed(0)


class PeakClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(1, 3, 6, 6, 8).contiguous(memory_format=torch.channels_last_3d))
        self.pool = nn.AdaptiveMaxPool3d((2, 3, 4))
        self.head = nn.Linear(3 * 24, 2)

    def forward(self, volumes):
        return self.head(self.pool(volumes * self.gain).flatten(1))


model = PeakClassifier()
fast = torch.compile(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
volumes = torch.randn(4, 3, 6, 6, 8).contiguous(memory_format=torch.channels_last_3d)
labels = torch.tensor([0, 1, 1, 0])
for step in range(3):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(fast(volumes), labels)
    loss.backward()
    optimizer.step()
    print(step, f"loss {loss.item():.4f}", "gain gradient by slice", model.gain.grad.sum((0, 1, 3, 4)))
