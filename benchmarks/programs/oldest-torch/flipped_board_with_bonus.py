"""Mirrors a board in place and adds a bonus made from row totals. After pytorch/pytorch#162410."""

import torch

torch.manual_seed(0)


@torch.compile
def turn(board, bonus):
    board.copy_(board.flip(1))
    return board + (bonus.sum(dim=1) + bonus)


board, bonus = torch.randn(20, 20), torch.randn(20, 20)
score = turn(board, bonus)
print([round(v, 2) for v in score[0, ::4].tolist()])
print([round(v, 2) for v in board[0, ::4].tolist()])
