"""Turn a prediction into a fixed target by detaching it in place. After pytorch/pytorch#176854."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def consistency(weight, x):
    target = (x * weight).sigmoid()
    target.detach_()
    return (x * weight - target).square().sum(), target.requires_grad


weight = torch.randn(5, requires_grad=True)
for _ in range(3):
    loss, tracked = consistency(weight, torch.randn(5))
    loss.backward()
    print(f"{loss:.3f} {weight.grad.sum():.3f}", tracked)
