"""Train with label lists that are padded with -1. After pytorch/pytorch#185464."""

import torch
from torch import nn

torch.manual_seed(0)
criterion = torch.compile(lambda s, t: nn.functional.multilabel_margin_loss(s, t), backend="aot_eager")
scores = torch.tensor([[0.25, 0.5, -0.75, 2.0]], requires_grad=True)
loss = criterion(scores, torch.tensor([[2, 0, -1, -1]]))
loss.backward()
print(round(loss.item(), 3), [round(v, 3) for v in scores.grad[0].tolist()])
