"""Draw noise until its shrinking scale is refused. After pytorch/pytorch#185248."""

import torch

torch.manual_seed(0)


@torch.compile
def perturb(centre, spread):
    return torch.normal(centre, spread)


spread = torch.full((4,), 0.5)
for step in range(3):
    try:
        print(step, perturb(torch.zeros(4), spread).isfinite().all().item())
    except RuntimeError:
        print(step, "refused")
    spread -= 0.4
