"""Trains a filter whose weak responses are replaced by local peaks. After pytorch/pytorch#185509."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def respond(image, kernel, keep):
    zoomed = F.interpolate(image, scale_factor=(1.5, 1.25), mode="bilinear")[:, :, 1:7, 1:8]
    response = F.conv2d(zoomed, kernel, padding=1)
    return torch.where(keep, response, F.max_pool2d(response, 3, stride=1, padding=1))


kernel = torch.randn(4, 3, 3, 3, requires_grad=True)
out = respond(torch.randn(2, 3, 6, 8), kernel, torch.rand(2, 4, 6, 7) > 0.5)
out.mean().backward()
print(round(out.mean().item(), 3), [round(v, 3) for v in kernel.grad.sum((1, 2, 3)).tolist()])
