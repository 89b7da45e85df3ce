"""Flip bits through an integer view with a custom operator, and return an edited copy. After pytorch/pytorch#197408."""

import torch

torch.manual_seed(0)


@torch.library.custom_op("bits::flip_sign", mutates_args=("words",))
def flip_sign(words: torch.Tensor) -> None:
    words.bitwise_xor_(-(2**31))


@torch.compile
def negate(matrix, diagonal):
    flip_sign(matrix.view(torch.int32))
    return matrix.diagonal_scatter(diagonal)


matrix = torch.rand(4, 4)
for _ in range(3):
    edited = negate(matrix, torch.rand(4) + 5)
    print(f"{edited.sum():.3f} {matrix.sum():.3f}")
