"""Fall back to a transpose when a matrix is not square. After pytorch/pytorch#175608."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def undo(matrix):
    try:
        return torch.linalg.inv(matrix)
    except RuntimeError:
        return matrix.T * 1


for matrix in (torch.eye(2) * 2, torch.ones(2, 3)):
    print(undo(matrix).abs().tolist())
