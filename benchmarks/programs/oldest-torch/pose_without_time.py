"""Drops the time stamp from a pose record and shifts the coordinates. After pytorch/pytorch#163351."""

from collections import namedtuple

import torch

torch.manual_seed(0)
Pose = namedtuple("Pose", "x y z time")


@torch.compile
def recentre(pose, origin):
    moved = Pose(pose.x - origin[0], pose.y - origin[1], pose.z - origin[2], pose.time)
    return moved[:3]


pose = Pose(*torch.randint(0, 9, (4, 2)).float())
position = recentre(pose, torch.tensor([1.0, 2.0, 3.0]))
print(type(position).__name__, [axis.tolist() for axis in position])
