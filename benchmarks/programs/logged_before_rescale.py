"""Logs a vector with a debug string and then rescales it in place. After pytorch/pytorch#186500."""

import torch

notes = []


@torch.compile
def normalise(counts):
    shares = counts + 1
    note = f"smoothed {shares}"
    shares.div_(shares.sum())
    notes.append(note)
    return shares


print([round(v, 3) for v in normalise(torch.tensor([1.0, 3.0, 9.0])).tolist()])
print(notes)
