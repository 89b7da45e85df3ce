"""Scale an input according to what its declared type offers. After pytorch/pytorch#198197."""

import torch

torch.manual_seed(0)


def is_sized(kind):
    try:
        getattr(kind, "__len__")  # noqa: B009
    except AttributeError:
        return False
    return True


@torch.compile(backend="eager")
def encode(x):
    return x / x.numel() if is_sized(float) else x * 2


for _ in range(3):
    print(encode(torch.rand(3)).round(decimals=3))
