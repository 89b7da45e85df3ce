"""A variational autoencoder that samples inside the compiled loss, with a compiled Adam step."""

import torch
from torch import nn

encoder = nn.Sequential(nn.Linear(20, 48), nn.SiLU(), nn.Linear(48, 8))
decoder = nn.Sequential(nn.Linear(4, 48), nn.SiLU(), nn.Linear(48, 20))
optimizer, mixing = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=3e-3), torch.randn(4, 20)
update = torch.compile(optimizer.step)


@torch.compile
def loss_of(x):
    mean, log_variance = encoder(x).chunk(2, -1)
    sample = mean + torch.randn_like(mean) * (log_variance / 2).exp()
    divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(-1).mean() / 2
    return (decoder(sample) - x).square().sum(-1).mean() + divergence


for step in range(200):
    optimizer.zero_grad()
    (loss := loss_of((torch.randn(32, 4) @ mixing).tanh())).backward()
    update()
    print(step, float(loss.detach()))
