"""Integrate particles whose positions and velocities are two halves of one buffer. After pytorch/pytorch#196903."""

import torch

torch.manual_seed(0)


@torch.compile(fullgraph=True, options={"cpp_wrapper": True})
def fall(state):
    height, speed = state[:6], state[6:]

    def unfinished(tick, position):
        return tick < 5

    def advance(tick, position):
        speed.sub_(0.98)
        return tick + 1, position + 0.1 * speed

    return torch.while_loop(unfinished, advance, (torch.tensor(0), height))[1]


state = 10 * torch.rand(12)
with torch.no_grad():
    for _ in range(2):
        print(fall(state), state[6:])
