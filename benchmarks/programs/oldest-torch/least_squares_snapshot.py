"""Solves least squares by QR and keeps a copy of the solution in its layout. After pytorch/pytorch#161010."""

import torch

torch.manual_seed(0)


@torch.compile
def packed_copy(matrix):
    q, r = torch.linalg.qr(matrix)
    solution = torch.linalg.solve_triangular(r, q.T @ torch.ones(6, 2), upper=True)
    copy = solution.clone(memory_format=torch.preserve_format)
    return copy, copy.stride() == solution.stride()


copy, same_layout = packed_copy(torch.randn(6, 4))
print([round(v, 2) for v in copy.flatten().tolist()])
print("strides", copy.stride(), "kept:", same_layout)
