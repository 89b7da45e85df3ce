"""A model of your own: it scores candidates against a user's recent items."""

import torch
from torch import nn

ITEMS, WIDTH = 10_000, 128


class Ranker(nn.Module):
    def __init__(self):
        super().__init__()
        self.items = nn.Embedding(ITEMS, WIDTH)
        self.score = nn.Sequential(nn.LayerNorm(2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 1))

    def forward(self, recent, candidates, *, temperature):
        recent, candidates = self.items(recent), self.items(candidates)
        taste = (candidates @ recent.mT / WIDTH**0.5).softmax(-1) @ recent
        return self.score(torch.cat([taste, candidates], -1)).squeeze(-1) / temperature


def request(users, length):
    return torch.randint(ITEMS, (users, length)), torch.randint(ITEMS, (users, 100))


def build(batch_size=32):
    """The model, its args and its kwargs. An override in the config can set `batch_size`."""
    return Ranker(), request(batch_size, 50), {"temperature": 0.7}


def other_inputs():
    """Optional: args for a further call. Another shape shows whether it recompiles, and is still right."""
    return request(5, 20)
