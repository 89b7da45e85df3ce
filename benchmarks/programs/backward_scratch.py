"""Accumulate gradients into a returned scratch tensor during backward. After pytorch/pytorch#172956."""

import torch

torch.manual_seed(0)


class Probe(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scratch):
        ctx.save_for_backward(scratch)
        return x * 3

    @staticmethod
    def backward(ctx, grad):
        ctx.saved_tensors[0].add_(grad)
        return grad * 3, None


@torch.compile(backend="aot_eager_decomp_partition")
def probed(x):
    scratch = x.clone()
    return Probe.apply(x, scratch).clone(), scratch


x = torch.arange(3.0, requires_grad=True)
out, scratch = probed(x)
out.sum().backward()
print(x.grad.tolist(), scratch.tolist())
