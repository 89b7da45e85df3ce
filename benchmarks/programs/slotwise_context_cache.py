"""Writes each request's context into the cache slot that is selected. After pytorch/pytorch#111785."""

import torch
from torch import nn


class ContextCache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("slots", torch.zeros(3, 4))
        self.active = self.slots[:1]

    def select(self, slot):
        self.active = self.slots[slot : slot + 1]

    def forward(self, context):
        self.active.copy_(context * 2)


cache = ContextCache()
store = torch.compile(cache)
for slot in range(3):
    cache.select(slot)
    store(torch.arange(4.0).unsqueeze(0) + slot)
print(cache.slots.tolist())
