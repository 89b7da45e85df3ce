"""Pad complex and integer sequences into one batch with a fractional filler. After pytorch/pytorch#144080."""

import torch
from torch.nn.utils.rnn import pad_sequence

torch.manual_seed(0)


@torch.compile
def collate(sequences):
    return pad_sequence(sequences, batch_first=True, padding_value=-0.25)


received = torch.randn(4, dtype=torch.complex64)
pilots = torch.tensor([1, -1], dtype=torch.int32)
batch = collate([received, pilots])
print(batch.dtype, tuple(batch.shape))
for row in batch.tolist():
    print([f"{value:.3f}" for value in row])
