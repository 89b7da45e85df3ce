"""Hot-reload a method by replacing its code. After pytorch/pytorch#197860."""

import torch

torch.manual_seed(0)


class Scorer:
    def score(self, x):
        return x + 1


def revised(self, x):
    return x * x


scorer = Scorer()


@torch.compile(backend="eager")
def rank(x):
    return scorer.score(x)


print(rank(torch.arange(4)).tolist())
Scorer.score.__code__ = revised.__code__
print(rank(torch.arange(4)).tolist())
