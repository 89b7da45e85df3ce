"""Sums the sensors that are present and reports the absent ones. After pytorch/pytorch#197110."""

import torch

torch.manual_seed(0)


def read(readings, name):
    if name not in readings:
        raise KeyError(name)
    return readings[name]


@torch.compile
def fuse(readings):
    total, problems = torch.zeros(3), []
    for name in ("lidar", "radar", "sonar"):
        try:
            total = total + read(readings, name)
        except KeyError as error:
            problems.append("no reading for " + str(error))
    return total, problems


total, problems = fuse({"lidar": torch.randint(0, 9, (3,)).float(), "sonar": torch.ones(3)})
print(total.tolist())
print(problems)
