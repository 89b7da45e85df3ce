"""Clears the scratch fields of a record whose calibration may not be deleted. After pytorch/pytorch#150765."""

import torch

torch.manual_seed(0)


class Record:
    def __init__(self, gain, scratch):
        self.gain = gain
        self.scratch = scratch

    def __delattr__(self, name):
        if name != "gain":
            super().__delattr__(name)


@torch.compile
def finish(x):
    record = Record(3.0, x.mean())
    centred = x - record.scratch
    del record.scratch
    del record.gain
    return centred * getattr(record, "gain", 1.0), hasattr(record, "scratch")


out, has_scratch = finish(torch.randn(4))
print([round(v, 3) for v in out.tolist()], has_scratch)
