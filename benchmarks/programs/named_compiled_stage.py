"""Record the name of a compiled method while calling it. After pytorch/pytorch#190171."""

import torch

torch.manual_seed(0)


class Filter:
    def smooth(self, x):
        return (x + x.roll(1)) / 2


stage = torch.compile(Filter().smooth, backend="eager")
trail = []


@torch.compile(backend="eager")
def pipeline(x):
    trail.append(stage.__name__)
    return stage(x)


for _ in range(2):
    print(pipeline(torch.rand(3)).round(decimals=3), trail)
