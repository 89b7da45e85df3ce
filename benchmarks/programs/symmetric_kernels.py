"""Pull several kernels towards their mirror images in one foreach call. After pytorch/pytorch#198033."""

import torch

torch.manual_seed(0)


@torch.compile
def symmetrise(kernels):
    torch._foreach_add_(kernels, [kernel.flip(0) for kernel in kernels], alpha=0.5)


kernels = [torch.randn(6, 8), torch.randn(4, 8)]
for _ in range(3):
    symmetrise(kernels)
    print([round(kernel.sum().item(), 3) for kernel in kernels])
