"""Count the torch calls of a compiled layer with a function mode. After pytorch/pytorch#172088."""

import torch

torch.manual_seed(0)


class Tally(torch.overrides.TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.calls += 1
        return func(*args, **(kwargs or {}))


@torch.compile
def gate(values):
    return values.sigmoid() * values


batch = torch.randn(5)
with Tally() as tally:
    result = gate(gate(batch))
print(tally.calls, [round(v, 3) for v in result.tolist()])
