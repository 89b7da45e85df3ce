"""TF32, emulated on a CPU. A library may round to it or not use it at all, and Triton may truncate."""

import itertools
from functools import partial

import pytest
import torch
from checking import CPU, check_function
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from compilewatch.engine.devices.cpu import Cpu


class WithTf32(Cpu):
    def reduced_precision(self, operator, result):
        return 2**-10 if result.dtype == torch.float32 and ("conv" in operator or operator.endswith("mm")) else None


def exact(x):
    return x


def truncated(x):
    return (x.view(torch.int32) & -8192).view(torch.float32)


def rounded(x):
    return ((x.view(torch.int32) + 4096) & -8192).view(torch.float32)


class Convolutions(TorchDispatchMode):
    """Converts the operands of successive convolutions in each of these ways in turn."""

    def __init__(self, *ways):
        super().__init__()
        self.ways = itertools.cycle(ways)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.convolution.default and args[0].dtype == torch.float32:
            args = (*map(next(self.ways), args[:2]), *args[2:])
        return func(*args, **kwargs or {})


def network(ways, x, weights, scale=1):
    with Convolutions(*ways):
        for weight in weights[:-1]:
            x = nn.functional.conv2d(x, weight, padding=1).relu()
        return nn.functional.conv2d(x, weights[-1]) * scale


def check(eager, compiled, layers, device=None, scale=1, trains=False):
    torch.manual_seed(0)
    weights = [(torch.randn(16, 16, 3, 3) / 8.5).requires_grad_(trains) for _ in range(layers)]
    inputs = (torch.randn(2, 16, 16, 16), weights), {}
    sides = partial(network, eager), partial(network, compiled, scale=scale)
    return check_function(*sides, inputs, device or WithTf32("cpu")).status


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("layers", [1, 18])
@pytest.mark.parametrize(
    ("eager", "compiled"),
    [
        ([rounded], [truncated, rounded, rounded]),
        ([rounded], [truncated]),
        ([exact], [rounded]),
        ([exact], [truncated]),
    ],
)
def test_each_way_to_use_tf32_passes(eager, compiled, layers, trains):
    assert check(eager, compiled, layers, trains=trains) == "pass"


@pytest.mark.parametrize(("layers", "scale"), [(1, 1.005), (18, 1.05), (18, 0.95)])
def test_a_wrong_scale_still_shows(layers, scale):
    assert check([rounded], [truncated], layers, scale=scale) == "mismatch"


def test_tf32_is_a_fault_where_the_settings_forbid_it():
    assert check([exact], [rounded], 1, CPU) == "mismatch"
