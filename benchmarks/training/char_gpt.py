"""A character-level GPT with dropout, clipping, a cosine schedule and a checkpoint. `bfloat16` turns autocast on."""

import sys
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(48), nn.LayerNorm(48)])
        self.qkv, self.out = nn.Linear(48, 144), nn.Linear(48, 48)
        self.mlp = nn.Sequential(nn.Linear(48, 128), nn.GELU(), nn.Linear(128, 48), nn.Dropout(0.1))

    def forward(self, x):
        query, key, value = self.qkv(self.norms[0](x)).unflatten(-1, (3, 4, 12)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.norms[1](x))


text = torch.tensor(list(Path(functional.__file__).read_bytes()[:100_000])).clamp(max=127)
net = nn.Sequential(nn.Embedding(128, 48), Block(), Block(), nn.LayerNorm(48), nn.Linear(48, 128))
model, optimizer = torch.compile(net), torch.optim.AdamW(net.parameters(), lr=3e-3)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 200)
for step in range(200):
    batch = text[torch.randint(len(text) - 33, (8, 1)) + torch.arange(33)]
    with torch.autocast("cpu", torch.bfloat16, enabled="bfloat16" in sys.argv):
        logits = model(batch[:, :-1])
        loss = functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
    loss.backward()
    nn.utils.clip_grad_norm_(net.parameters(), 1)
    optimizer.step()
    schedule.step()
    optimizer.zero_grad()
    if step % 10 == 0:
        print(step, loss.item(), (logits.argmax(-1) == batch[:, 1:]).float().mean().item())
torch.save({"model": net.state_dict(), "optimizer": optimizer.state_dict()}, "last.pt")
