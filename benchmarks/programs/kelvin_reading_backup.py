"""Take a backup copy of readings held in a marker tensor subclass. After pytorch/pytorch#193933."""

import torch

torch.manual_seed(0)


class Kelvin(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        return torch.Tensor._make_subclass(cls, values)


@torch.compile
def backup(readings):
    spare = torch.empty_like(readings)
    spare.copy_(readings)
    return spare


for _ in range(3):
    kept = backup((280 + 20 * torch.rand(2, 3)).as_subclass(Kelvin))
    print(type(kept).__name__, kept.tolist())
