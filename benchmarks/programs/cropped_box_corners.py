"""Moves boxes into a crop and clips their corners to it. After pytorch/pytorch#113641."""

import torch


@torch.compile(dynamic=False)
def crop_boxes(boxes, x, y, width, height):
    moved = boxes - torch.tensor([x, y, x, y], dtype=boxes.dtype)
    moved[:, 0::2].clamp_(0, width)
    moved[:, 1::2].clamp_(0, height)
    return moved


print(crop_boxes(torch.tensor([[2.0, 3.0, 30.0, 24.0]]), 5, 8, 12, 9).tolist())
