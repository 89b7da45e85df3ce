"""Shrink a precision matrix towards the mean of a Wishart prior. After pytorch/pytorch#194596."""

import torch
from torch.distributions import Wishart

torch.manual_seed(0)


@torch.compile(fullgraph=True)
def shrunk_precision(observed, freedom, scale):
    prior = Wishart(freedom, covariance_matrix=scale)
    return 0.8 * observed + 0.2 * prior.mean


samples = torch.randn(40, 3)
observed = torch.linalg.inv(samples.T @ samples / 40)
for freedom in (4.0, 9.0):
    precision = shrunk_precision(observed, torch.tensor(freedom), torch.eye(3) / 4)
    print([round(value, 3) for value in precision.diagonal().tolist()])
