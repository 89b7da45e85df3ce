"""Commit an entry to a history, and centre the returned snapshot. After pytorch/pytorch#195451."""

import torch

torch.manual_seed(0)


@torch.compile
def commit(history, entry):
    snapshot = history.slice_scatter(entry, dim=0, start=0, end=2)
    history.copy_(snapshot)
    return snapshot


history = torch.rand(6)
for _ in range(3):
    snapshot = commit(history, torch.rand(2))
    snapshot -= snapshot.mean()
    print(f"{snapshot.max():.3f} {history.sum():.3f}")
