"""Gather partial results on a local class, across a log line. After pytorch/pytorch#192872."""

import torch

torch.manual_seed(0)

torch._dynamo.config.enable_trace_load_build_class = True


@torch.compile(backend="eager")
def blend(x):
    class Weights:
        seen = []

    Weights.seen.append(0.5)
    x = x.exp()
    print("halfway")
    Weights.seen.append(0.25)
    return x * sum(Weights.seen)


for _ in range(2):
    print(f"{blend(torch.rand(4)).sum():.3f}")
