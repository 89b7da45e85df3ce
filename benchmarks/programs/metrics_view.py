"""Return a view of a dictionary of metrics, then add one more. After pytorch/pytorch#150110."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def measure(x):
    metrics = {"mean": x.mean(), "peak": x.max()}
    return metrics, metrics.items()


for size in (3, 5):
    metrics, entries = measure(torch.arange(float(size)))
    metrics["size"] = torch.tensor(size)
    print([(name, value.item()) for name, value in entries])
