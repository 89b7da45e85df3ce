"""Turn vote counts into soft shares, reporting tables that cannot be used. After pytorch/pytorch#198155."""

import torch

torch.manual_seed(0)


@torch.compile
def shares(votes):
    return torch.softmax(votes - votes.amin(dim=1, keepdim=True), dim=1)


counts = torch.randint(0, 5, (2, 4))
for votes in (counts.float(), counts):
    try:
        print(votes.dtype, shares(votes))
    except RuntimeError:
        print(votes.dtype, "cannot be used")
