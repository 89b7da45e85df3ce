"""Weigh a bfloat16 logit loss with float32 class weights. After pytorch/pytorch#171282."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)


@torch.compile
def loss_of(logits, labels, weights):
    return F.binary_cross_entropy_with_logits(logits, labels, weight=weights)


weights = torch.rand(4) + 0.5
for _ in range(3):
    loss = loss_of(torch.randn(8, 4).bfloat16(), torch.rand(8, 4).round().bfloat16(), weights)
    print(f"{loss.item():.1f}", loss.dtype)
