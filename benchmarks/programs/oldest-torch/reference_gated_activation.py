"""Gates a signal by a reference that gets no gradient, here the signal itself. After pytorch/pytorch#181146."""

import torch

torch.manual_seed(0)


class Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, signal, reference):
        gate = reference.sigmoid()
        ctx.save_for_backward(gate)
        return signal * gate

    @staticmethod
    def backward(ctx, grad):
        (gate,) = ctx.saved_tensors
        return grad * gate, None


@torch.compile
def loss_of(x):
    return Gate.apply(x, x).sum() + x.square().sum()


x = torch.randn(4, requires_grad=True)
loss = loss_of(x)
loss.backward()
print(round(loss.item(), 3), [round(v, 3) for v in x.grad.tolist()])
