"""Mirrors game boards about their diagonals in place and scores the top rows. After pytorch/pytorch#198280."""

import torch

torch.manual_seed(0)


@torch.compile
def mirror(boards):
    boards[:] = boards.mT.clone()
    return boards[:, 0].sum(-1)


boards = torch.randint(0, 9, (200, 5, 5)).float()
for turn in range(3):
    print(turn, mirror(boards)[:6].tolist(), boards[0].tolist())
