"""Check that a draw whose result is unused still advances the generator. After pytorch/pytorch#175156."""

import torch

torch.manual_seed(0)
torch._inductor.config.fallback_random = True


def draw(x):
    picks = torch.randint(0, 1000, (6,))
    _spare = torch.randint(0, 1000, (3,))
    return x + picks


fast = torch.compile(draw)
results = []
for fn in (draw, fast):
    torch.manual_seed(5)
    fn(torch.zeros(6))
    results.append(fn(torch.zeros(6)))
print("reproducible:", torch.equal(*results))
