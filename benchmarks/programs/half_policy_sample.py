"""Sample actions from a half-precision mean and a full-precision spread. After pytorch/pytorch#194547."""

import torch

torch.manual_seed(0)


@torch.compile
def act(mean, spread):
    return torch.distributions.Normal(mean, spread, validate_args=False).sample()


mean = torch.zeros(5, dtype=torch.float16)
for _ in range(2):
    action = act(mean, torch.full((5,), 0.2))
    print(action.dtype, tuple(action.shape))
