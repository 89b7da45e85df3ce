"""Copy slotted sampling settings before adjusting them for one request. After pytorch/pytorch#189576."""

import copy

import torch

torch.manual_seed(0)


class Settings:
    __slots__ = ("floor", "temperature")


@torch.compile
def probabilities(logits, shared):
    own = copy.copy(shared)
    own.floor = -4.0
    temperature = getattr(own, "temperature", 1.0)
    return (logits.clamp(min=own.floor) / temperature).softmax(-1)


settings = Settings()
settings.temperature = 0.4
for _request in range(2):
    print([round(p, 3) for p in probabilities(torch.randn(5), settings).tolist()])
