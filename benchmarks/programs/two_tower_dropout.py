"""Trains two towers of unequal size with dropout drawn from the ordinary generator. After pytorch/pytorch#192635."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Towers(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide = nn.Linear(16, 512)
        self.narrow = nn.Linear(16, 8)

    def forward(self, documents, queries):
        left = F.dropout(self.wide(documents), 0.2).square().mean()
        right = F.dropout(self.narrow(queries), 0.2).square().mean()
        return left + right


towers = Towers()
model = torch.compile(towers, options={"fallback_random": True, "reorder_for_peak_memory": True})
optimizer = torch.optim.SGD(towers.parameters(), lr=0.1)
for step in range(3):
    optimizer.zero_grad()
    loss = model(torch.randn(256, 16), torch.randn(32, 16))
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.4f}")
