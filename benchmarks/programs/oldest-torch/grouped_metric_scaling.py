"""Rebuilds a table of per-split metric lists with every entry scaled. After pytorch/pytorch#166238."""

from collections import defaultdict

import torch

torch.manual_seed(0)


@torch.compile(fullgraph=True)
def in_percent(history):
    scaled = defaultdict(history.default_factory, {k: [v * 100 for v in vs] for k, vs in history.items()})
    scaled["test"].append(scaled["valid"][-1])
    return scaled


history = defaultdict(list, train=[torch.rand(())], valid=[torch.rand(()), torch.rand(())])
for split, values in in_percent(history).items():
    print(split, [round(v.item(), 1) for v in values])
