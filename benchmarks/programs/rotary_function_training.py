"""Trains through an in-place pair rotation that also defines a forward derivative. After pytorch/pytorch#180284."""

import torch
from torch import nn

torch.manual_seed(0)


def turn(pairs, angle):
    x, y = pairs.unbind(-1)
    return torch.stack([x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()], -1)


class Rotate(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(pairs, angle):
        return pairs.copy_(turn(pairs, angle))

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.mark_dirty(inputs[0])
        ctx.save_for_backward(inputs[1])
        ctx.save_for_forward(inputs[1])

    @staticmethod
    def backward(ctx, grad):
        return turn(grad, -ctx.saved_tensors[0]), None

    @staticmethod
    def jvp(ctx, tangent, _):
        return tangent.copy_(turn(tangent, ctx.saved_tensors[0]))


layer = nn.Linear(6, 8)
optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)


@torch.compile
def objective(tokens, angle):
    return (Rotate.apply(layer(tokens).unflatten(-1, (4, 2)), angle) - 1).square().mean()


for step in range(3):
    optimizer.zero_grad()
    loss = objective(torch.randn(5, 6), torch.rand(5, 4))
    loss.backward()
    optimizer.step()
    print(step, f"{loss.item():.4f}", layer.bias.grad)
