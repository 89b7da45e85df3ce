"""Averages the span of a signal that two index tensors mark. After pytorch/pytorch#185185."""

import torch

torch.manual_seed(0)


@torch.compile(fullgraph=True)
def span_mean(signal, marks):
    start, stop = marks.min(), marks.max()
    return signal[start:stop].mean(0)


signal = torch.randn(10, 3)
for marks in ([2, 6], [7, 1]):
    print([round(v, 3) for v in span_mean(signal, torch.tensor(marks)).tolist()])
