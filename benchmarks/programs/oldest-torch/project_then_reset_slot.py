"""Projects a memory block and then resets one of its slots for the next step. After pytorch/pytorch#175791."""

import torch

torch.manual_seed(4)
SLOTS, WIDTH = 3, 5


@torch.compile
def read_and_reset(memory, weight):
    readout = memory @ weight
    batched = memory.expand(1, SLOTS, WIDTH)
    batched[0, 2] = 0.5
    return readout


memory = torch.randn(1, SLOTS, WIDTH)
weight = torch.randn(1, WIDTH, WIDTH)
readout = read_and_reset(memory, weight)
print("readout per slot", [round(v, 2) for v in readout.sum(-1).flatten().tolist()])
print("memory per slot", [round(v, 2) for v in memory.sum(-1).flatten().tolist()])
