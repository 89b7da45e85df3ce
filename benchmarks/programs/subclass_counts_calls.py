"""Count the additions on a tensor subclass, and scale their results. After pytorch/pytorch#176679."""

import torch

torch.manual_seed(0)
additions = []


class Metered(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        out = super().__torch_function__(func, types, args, kwargs or {})
        if func in (torch.add, torch.Tensor.add):
            additions.append(1)
            return out * 0.5
        return out


blend = torch.compile(lambda a, b: torch.add(a, b).relu(), backend="eager")
for _step in range(3):
    out = blend(torch.ones(2).as_subclass(Metered), torch.full((2,), 3.0))
    print(type(out).__name__, out.tolist(), len(additions))
