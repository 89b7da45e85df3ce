"""Train a full-precision head under autocast with a scaled loss. After pytorch/pytorch#153044."""

import torch

torch.manual_seed(0)
head = torch.nn.Linear(4, 2)


@torch.compile(backend="aot_eager")
def score(x):
    with torch.autocast("cpu", enabled=False):
        return head(x).square().sum()


for _ in range(2):
    head.zero_grad()
    with torch.autocast("cpu", dtype=torch.float16):
        loss = score(torch.randn(8, 4))
    (loss * 65536).backward()
    print(round(loss.item(), 2), (head.weight.grad / 65536).round(decimals=2))
