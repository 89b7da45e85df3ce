"""Relaxes a grid in a while_loop, pinning some cells to their start. After pytorch/pytorch#191582."""

import torch

torch.manual_seed(0)


@torch.compile
def relax(start, pinned_rows):
    def unfinished(sweep, grid):
        return sweep < 5

    def one_sweep(sweep, grid):
        smoothed = 0.5 * (grid + grid.roll(1, 0))
        return sweep + 1, smoothed.scatter(0, pinned_rows, start)

    _, final = torch.while_loop(unfinished, one_sweep, (torch.tensor(0), start))
    return final


pinned_rows = torch.zeros(1, 5, dtype=torch.long)
for _ in range(3):
    print(relax(torch.rand(6, 5), pinned_rows).sum(1))
