"""Probe a lazily sized decoder with a seeded random projection. After pytorch/pytorch#151525."""

import torch
import torch._inductor.config

torch.manual_seed(0)
torch._inductor.config.fallback_random = True


class Probe(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.decode = torch.nn.LazyConvTranspose2d(4, 3, stride=2)

    def forward(self, image):
        flat = self.decode(image).flatten(1)
        directions = torch.randn(10, flat.size(1))
        return flat @ directions.t()


probe = torch.compile(Probe())
image = torch.randn(2, 3, 5, 5)
with torch.no_grad():
    scores = probe(image)
print(scores.argmax(1).tolist(), [round(v, 2) for v in scores[0].tolist()])
