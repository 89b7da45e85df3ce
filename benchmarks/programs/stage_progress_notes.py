"""Note a pipeline's progress as text before and after each compiled stage. After pytorch/pytorch#177582."""

import torch

torch.manual_seed(0)


class Progress:
    def __init__(self):
        self.done = []

    def __repr__(self):
        return f"{len(self.done)} stages done"


@torch.compile
def standardise(rows, progress):
    opening = f"start: {progress}"
    rows = (rows - rows.mean()) / rows.std()
    progress.done.append("standardise")
    return rows, [opening, f"end: {progress}"]


progress = Progress()
for _ in range(3):
    rows, notes = standardise(torch.randn(10), progress)
    print(notes, f"{rows.max().item():.4f}")
