"""Mixes audio levels with a tensor subclass whose sums saturate at full scale. After pytorch/pytorch#176686."""

import torch

torch.manual_seed(0)


class Level(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        result = super().__torch_function__(func, types, args, kwargs or {})
        if func in (torch.add, torch.Tensor.add, torch.Tensor.__add__):
            return result.clamp(max=1.0)
        return result


@torch.compile
def mix(voice, music):
    return (voice + music) * 0.5


voice, music = torch.rand(6).as_subclass(Level), torch.rand(6).as_subclass(Level)
mixed = mix(voice, music)
print(type(mixed).__name__, [round(v, 3) for v in mixed.tolist()])
