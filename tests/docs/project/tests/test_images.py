import torch
from mylibrary import shrink, stretch


def test_shrink():
    assert shrink(torch.rand(2, 3, 32, 32)).shape == (2, 3, 16, 16)


def test_stretch():
    assert stretch(torch.rand(2, 3, 32, 32)).max() == 1
