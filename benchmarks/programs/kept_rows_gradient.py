"""Train on the rows that a flag keeps, and return them transposed for logging. After pytorch/pytorch#193693."""

import torch

torch.manual_seed(0)


@torch.compile(fullgraph=True)
def kept_loss(table, flags):
    kept = table[flags.nonzero()[:, 0]]
    return kept.square().sum(), kept.T.contiguous()


table = torch.randn(6, 3, requires_grad=True)
for flags in ([1, 0, 1, 1, 0, 1], [0, 1, 0, 0, 1, 0]):
    table.grad = None
    loss, logged = kept_loss(table, torch.tensor(flags))
    loss.backward()
    print(f"{loss:.3f}", tuple(logged.shape), f"{logged.sum():.3f}")
    print([round(value, 3) for value in table.grad.norm(dim=1).tolist()])
