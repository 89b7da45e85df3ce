"""Shuffles the rows of a minibatch and reports totals that ignore the order. After pytorch/pytorch#183988."""

import torch

torch.manual_seed(0)


@torch.compile
def shuffle(batch):
    order = torch.randperm(batch.shape[0], device=batch.device)
    return batch[order]


batch = torch.randint(0, 10, (10, 6)).float()
shuffled = shuffle(batch)
print(tuple(shuffled.shape))
print(shuffled.sum(0).tolist())
print(sorted(shuffled.sum(1).tolist()))
