import torch
from net import Net

model = torch.compile(Net(depth=6), dynamic=False)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for rows in (16, 24, 32) * 10:
    model(torch.randn(rows, 32)).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
