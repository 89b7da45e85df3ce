"""Double an intermediate in place, and also return it detached. After pytorch/pytorch#128035."""

import torch

torch.manual_seed(0)


@torch.compile(backend="aot_eager")
def amplify(hidden):
    frozen = hidden.detach()
    hidden.mul_(2)
    return hidden, frozen


for _ in range(3):
    x = torch.rand(3, requires_grad=True)
    amplify(x * 3)[0].sum().backward()
    print(x.grad.tolist())
