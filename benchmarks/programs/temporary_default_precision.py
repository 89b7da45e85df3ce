"""Build offsets under a temporary default precision. After pytorch/pytorch#112787."""

import torch

torch.manual_seed(0)


class Precision:
    def __init__(self, dtype):
        self.wanted, self.before = dtype, torch.get_default_dtype()

    def __enter__(self):
        torch.set_default_dtype(self.wanted)

    def __exit__(self, *error):
        torch.set_default_dtype(self.before)


@torch.compile(backend="aot_eager")
def shifted(x):
    for level in range(3):
        with Precision(torch.float64):
            x = x + torch.ones(3) * level
    return x


for _ in range(2):
    print(shifted(torch.rand(3)).round(decimals=3), torch.get_default_dtype())
