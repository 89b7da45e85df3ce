"""Rotate keypoints by a matrix that is built from NumPy sines and cosines. After pytorch/pytorch#129648."""

import numpy as np
import torch

torch.manual_seed(0)


@torch.compile
def rotate(points, angle):
    cosine, sine = np.cos(angle), np.sin(angle)
    rotation = torch.Tensor([[cosine, -sine], [sine, cosine]])
    centre = points.mean(0)
    return (points - centre) @ rotation.T + centre


points = torch.rand(6, 2)
for angle in (0.3, -0.8):
    print([round(value, 3) for value in rotate(points, angle)[0].tolist()])
