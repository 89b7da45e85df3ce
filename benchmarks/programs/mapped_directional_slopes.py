"""Map a compiled directional derivative over a batch of states. After pytorch/pytorch#176077."""

import torch

torch.manual_seed(0)
mixing = torch.randn(3, 3)


def field(state):
    return (mixing @ state).tanh()


@torch.compile(fullgraph=True)
def slope_along(state, direction):
    return torch.func.jvp(field, (state,), (direction,))[1]


states, directions = torch.randn(5, 3), torch.randn(5, 3)
slopes = torch.vmap(slope_along)(states, directions)
print([round(value, 3) for value in slopes.norm(dim=1).tolist()])
