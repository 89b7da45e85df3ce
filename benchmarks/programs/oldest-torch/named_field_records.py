"""Builds nested records of tensors and names their axes through a property. After pytorch/pytorch#172000."""

from collections.abc import MutableMapping

import torch

torch.manual_seed(0)


class Record(MutableMapping):
    def __init__(self, fields):
        self.fields, self._axes = fields, None

    def __getitem__(self, key):
        return self.fields[key]

    def __setitem__(self, key, value):
        self.fields[key] = value

    def __delitem__(self, key):
        del self.fields[key]

    def __iter__(self):
        return iter(self.fields)

    def __len__(self):
        return len(self.fields)

    @property
    def axes(self):
        return self._axes

    @axes.setter
    def axes(self, names):
        self._axes = names
        for value in self.fields.values():
            if isinstance(value, Record):
                value.axes = names


@torch.compile
def pack(observation):
    record = Record({"now": observation, "next": Record({"now": observation + 1})})
    record.axes = ["time"]
    return record


record = pack(torch.rand(3))
print(record.axes, record["next"].axes, round(record["next"]["now"].sum().item(), 3))
