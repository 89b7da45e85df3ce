"""Turn Lorentz inner products of ever deeper tree nodes into hyperbolic distances. After pytorch/pytorch#198134."""

import torch

torch.manual_seed(0)


@torch.compile
def distance_from_root(nodes, root):
    inner = nodes[:, 0] * root[0] - nodes[:, 1] * root[1]
    return torch.acosh(inner.clamp(min=1.0))


root = torch.tensor([1.0, 0.0], dtype=torch.float64)
for depth in (5, 120, 420):
    radius = depth + torch.rand(24, dtype=torch.float64)
    nodes = torch.stack([radius.cosh(), radius.sinh()], dim=1)
    print(depth, f"mean distance {distance_from_root(nodes, root).mean().item():.6f}")
