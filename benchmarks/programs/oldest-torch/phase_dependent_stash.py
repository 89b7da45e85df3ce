"""Stashes an activation with or without its gradient, depending on the training phase. After pytorch/pytorch#166033."""

import torch

torch.manual_seed(0)


class Stash:
    pass


stash = Stash()


@torch.compile
def step(x, learning):
    h = x.tanh()
    print("step")
    h = h * 2
    if learning:
        stash.live = h
    else:
        with torch.no_grad():
            stash.frozen = h
    return h + 1


x = torch.randn(4)
for learning in (True, False):
    print([round(v, 3) for v in step(x, learning).tolist()])
print(sorted(vars(stash)))
