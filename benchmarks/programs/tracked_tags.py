"""Compare required tags with a set that hides private ones when iterated. After pytorch/pytorch#186671."""

import torch

torch.manual_seed(0)


class Tags(set):
    def __iter__(self):
        return (tag for tag in set.__iter__(self) if not tag.startswith("_"))


@torch.compile(backend="eager")
def weigh(x, required, tags):
    return x * (2.0 if required == tags else 0.5)


for names in (["train"], ["train", "_debug"]):
    print(f"{weigh(torch.rand(4), {'train'}, Tags(names)).sum():.3f}")
