"""Scores one unbatched sample against its label. After pytorch/pytorch#155247."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)
classifier = torch.nn.Linear(4, 3)


@torch.compile
def surprise(sample, label):
    return F.nll_loss(classifier(sample).log_softmax(0), label)


for label in (0, 2):
    print(label, round(surprise(torch.randn(4), torch.tensor([label])).item(), 3))
