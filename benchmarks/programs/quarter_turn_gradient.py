"""Turn a complex weight by a literal phase, and train it. After pytorch/pytorch#184100."""

import torch

torch.manual_seed(0)


@torch.compile
def misfit(weight, wanted):
    return (weight * (0.6 + 0.8j) - wanted).abs().sum()


weight = torch.randn(5, dtype=torch.complex64, requires_grad=True)
for _ in range(2):
    loss = misfit(weight, torch.randn(5, dtype=torch.complex64))
    loss.backward()
    print(f"{loss:.3f} {weight.grad.abs().sum():.3f}")
