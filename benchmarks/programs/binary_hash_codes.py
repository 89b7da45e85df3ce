"""Turn embeddings into binary codes with a step function, outside no_grad. After pytorch/pytorch#148856."""

import torch

torch.manual_seed(0)


class Hasher(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.project = torch.nn.Linear(12, 6)
        self.register_buffer("at_zero", torch.ones(1))

    def forward(self, embeddings):
        return torch.heaviside(self.project(embeddings), self.at_zero)


hasher = torch.compile(Hasher().eval())
for code in hasher(torch.randn(3, 12)):
    print("".join(str(int(bit)) for bit in code.tolist()))
