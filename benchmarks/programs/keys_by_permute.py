"""Write attention by hand, with the keys moved by one permute. After pytorch/pytorch#195320."""

import torch

torch.manual_seed(0)


@torch.compile
def attend(query, key, value):
    scores = query.permute(0, 2, 1, 3) @ key.permute(0, 2, 3, 1)
    return (scores / 2.0).softmax(-1) @ value.permute(0, 2, 1, 3)


for _ in range(3):
    print(f"{attend(*(torch.randn(2, 4, 4, 4) for _ in range(3))).sum():.2f}")
