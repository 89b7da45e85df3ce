"""Scores visit counts under a log-linear Poisson model. After pytorch/pytorch#170745."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def negative_log_likelihood(weight, features, visits):
    return F.poisson_nll_loss(features @ weight + 2, visits, log_input=True, full=True)


weight = torch.zeros(4, dtype=torch.float64, requires_grad=True)
features = torch.randn(30, 4, dtype=torch.float64)
visits = torch.randint(0, 25, (30,))
loss = negative_log_likelihood(weight, features, visits)
loss.backward()
print(round(loss.item(), 3), [round(v, 3) for v in weight.grad.tolist()])
