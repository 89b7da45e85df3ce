"""Record the size of each batch through a small helper class made by a factory. After pytorch/pytorch#197896."""

import torch
from torch import nn

torch.manual_seed(0)


def build_step(model):
    sizes = []

    class Recorder:
        def note(self, batch):
            sizes.append(batch.shape[0])

    @torch.compile
    def step(batch):
        Recorder().note(batch)
        return model(batch).tanh().mean()

    return step, sizes


step, sizes = build_step(nn.Linear(5, 3))
with torch.no_grad():
    for _ in range(3):
        print(f"{step(torch.randn(8, 5)):.3f}")
print("samples seen:", sum(sizes))
