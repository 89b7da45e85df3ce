"""Keep the sign of very faint activations after an ELU. After pytorch/pytorch#189801."""

import torch
from torch.nn import functional

torch.manual_seed(0)


@torch.compile
def activation_over_spread(inputs, spread):
    activation = functional.elu(inputs, alpha=0.6)
    return activation, activation / spread


inputs = -(1 + torch.rand(5)) * torch.tensor([1e-3, 1e-8, 1e-11, 1e-19, 1e-29])
activation, ratio = activation_over_spread(inputs, torch.zeros(5))
print([f"{value:.2e}" for value in activation.tolist()])
print(ratio.tolist())
