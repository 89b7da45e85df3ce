"""Visit a list that grows while it is read. After pytorch/pytorch#175855."""

import torch

torch.manual_seed(0)


@torch.compile(backend="eager")
def expand(x):
    queue = [x.sum()]

    def visit():
        for item in queue:
            if len(queue) < 3:
                queue.append(item + 1)
            yield item

    return torch.stack(list(visit())).sum()


for _ in range(2):
    print(expand(torch.ones(2)).item())
