"""Finds the heading of drones that may not climb. After pytorch/pytorch#194347."""

import torch

torch.manual_seed(0)


@torch.compile
def heading(forward_speed, sink_rate, climb_limit):
    vertical = torch.minimum(-sink_rate, climb_limit)
    return torch.rad2deg(torch.atan2(vertical, forward_speed))


climb_limit = torch.zeros(3)
for _ in range(3):
    forward_speed = -torch.rand(3) - 0.5
    sink_rate = torch.rand(3)
    sink_rate[1] = 0.0
    print([round(angle, 2) for angle in heading(forward_speed, sink_rate, climb_limit).tolist()])
