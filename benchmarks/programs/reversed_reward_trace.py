"""Reverse reward traces, one of which is a single number. After pytorch/pytorch#184089."""

import torch

torch.manual_seed(0)


@torch.compile
def latest_first(rewards):
    return rewards.flip(0) * 0.9


episodes = [torch.randn(4), torch.randn(()), torch.randn(2)]
for rewards in episodes:
    trace = latest_first(rewards)
    print(tuple(trace.shape), [round(value, 3) for value in trace.reshape(-1).tolist()])
