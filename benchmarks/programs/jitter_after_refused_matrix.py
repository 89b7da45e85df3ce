"""Draw a gain for each whitened batch, and skip batches with a bad covariance. After pytorch/pytorch#198062."""

import random

import torch

torch.manual_seed(0)
gains = random.Random(11)


@torch.compile
def jittered_factor(covariance):
    factor = torch.linalg.cholesky(covariance)
    return factor * gains.uniform(0.5, 1.5)


for variances in ([1.0, -2.0, 3.0], [2.0, 1.0, 4.0]):
    try:
        factor = jittered_factor(torch.diag(torch.tensor(variances)))
        print([round(v, 3) for v in factor.diagonal().tolist()])
    except torch.linalg.LinAlgError:
        print("skipped")
print("next gain", round(gains.uniform(0.5, 1.5), 3))
