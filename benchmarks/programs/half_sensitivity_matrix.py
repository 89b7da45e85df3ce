"""Take forward-mode sensitivities of a half-precision matrix chain. After pytorch/pytorch#194706."""

import torch

torch.manual_seed(0)


def response(m):
    shifted = m + m.sum()
    return ((m + m.prod()) @ shifted @ shifted).sum()


sensitivity = torch.compile(torch.func.jacfwd(response))
for _ in range(2):
    print(sensitivity(torch.rand(3, 3).half() / 4).float().round(decimals=0))
