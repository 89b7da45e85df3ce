"""Accumulates log evidence over assorted records and reports those it cannot process. After pytorch/pytorch#197807."""

import torch

torch.manual_seed(0)


@torch.compile
def evidence(record):
    return record.logcumsumexp(0)


records = [torch.randn(5), torch.tensor(7, dtype=torch.uint8), torch.randn(5)]
for number, record in enumerate(records):
    try:
        print(number, evidence(record))
    except RuntimeError:
        print(number, "rejected")
