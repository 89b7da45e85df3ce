"""Weigh a compiled loss with a decorator, and compile the decorated function too. After pytorch/pytorch#172732."""

import functools

import torch

torch.manual_seed(0)


def weighted(loss_function, weight):
    @functools.wraps(loss_function)
    def wrapper(prediction, target):
        return weight * loss_function(prediction, target)

    return wrapper


@torch.compile
def absolute_error(prediction, target):
    return (prediction - target).abs().mean()


auxiliary_loss = torch.compile(weighted(absolute_error, 0.25))
for _ in range(2):
    prediction, target = torch.randn(12), torch.randn(12)
    print(f"{absolute_error(prediction, target):.3f} {auxiliary_loss(prediction, target):.3f}")
