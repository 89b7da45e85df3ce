"""Step a compiled optimizer under a decaying rate. After pytorch/pytorch#107076."""

import torch

torch.manual_seed(0)
model = torch.nn.Linear(3, 1, bias=False)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.1)
schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)


@torch.compile(backend="aot_eager")
def update():
    optimizer.step()


for _ in range(3):
    optimizer.zero_grad()
    model(torch.randn(4, 3)).square().mean().backward()
    update()
    schedule.step()
    print(model.weight.detach().round(decimals=3))
