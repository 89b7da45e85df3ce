"""Classifies batches that arrive in the oneDNN layout. After pytorch/pytorch#172712."""

import torch
from torch import nn

torch.manual_seed(0)
classifier = torch.compile(nn.Sequential(nn.Linear(12, 8), nn.ReLU(), nn.Linear(8, 3)).eval())
with torch.no_grad():
    for _ in range(3):
        logits = classifier(torch.randn(5, 12).to_mkldnn())
        print(logits.to_dense().mean(0))
