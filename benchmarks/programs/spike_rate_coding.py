"""Turn rates into spikes and drop frames that were not normalised. After pytorch/pytorch#185246."""

import torch

torch.manual_seed(0)


@torch.compile
def spikes(rates):
    return torch.bernoulli(rates).sum()


for frame in ([0.0, 1.0, 1.0], [0.0, 255.0, 128.0], [1.0, 0.0, 0.0]):
    try:
        print(spikes(torch.tensor(frame)).item())
    except RuntimeError:
        print("dropped")
