"""A running sum of many equal terms has a far larger rounding error than eager's, and is no fault."""

import numpy
import pytest
import torch
from checking import CPU, check_function, check_source
from torch.nn import functional

from compilewatch.engine.checking.sequential_sums import add_sequentially


def running_sum(rows):
    return torch.from_numpy(numpy.add.accumulate(rows.detach().numpy(), -1)[..., -1].copy())


def test_the_errors_are_those_of_a_real_running_sum():
    x = (torch.rand(1, 32, 1, generator=torch.Generator().manual_seed(0)) + 1).repeat(4, 1, 1000)
    real, eager = running_sum(x.transpose(0, 1).flatten(1)), x.sum((0, 2))
    with add_sequentially():
        emulated, mean = x.sum((0, -1)), x.mean((0, 2), keepdim=True)
    assert (real - eager).norm() > 1e-5 * eager.norm()
    for result in (emulated, mean.flatten() * 4000):
        assert (result - real).norm() < (real - eager).norm() / 20


class Normalize(torch.autograd.Function):
    """A batch norm without weights, whose backward pass uses running sums."""

    @staticmethod
    def forward(ctx, x, scale):
        ctx.saved, ctx.scale = (x, y := functional.batch_norm(x, None, None, training=True)), scale
        return y.clone()

    @staticmethod
    def backward(ctx, gradient):
        def mean(values):
            return running_sum(values.transpose(0, 1).flatten(1))[:, None] / values[:, 0].numel()

        x, y = ctx.saved
        deviation = (x.var((0, 2), correction=0, keepdim=True) + 1e-5).sqrt()
        return ctx.scale * (gradient - mean(gradient) - y * mean(gradient * y)) / deviation, None


@pytest.mark.parametrize(("scale", "status"), [(1, "pass"), (1.01, "mismatch")])
def test_a_batch_norm_before_a_global_pool(scale, status):
    def network(normalize):
        return lambda x, weight: normalize(weight @ x).relu().mean(2)

    torch.manual_seed(0)
    inputs = (torch.randn(4, 16, 1000).relu() + 1, torch.randn(16, 16, requires_grad=True)), {}
    eager = network(lambda x: functional.batch_norm(x, None, None, training=True))
    verdict = check_function(eager, network(lambda x: Normalize.apply(x, scale)), inputs, CPU)
    assert verdict.status == status
    assert verdict.error > 1e-4


@pytest.mark.parametrize(("shift", "status"), [(5e-7, "pass"), (1e-4, "mismatch")])
def test_a_running_mean_near_zero_is_judged_against_the_spread_of_its_terms(tmp_path, shift, status):
    source = f"""
class Model(torch.nn.BatchNorm1d):
    def forward(self, x):
        super().forward(x - x.mean(0) + 1e-7 + {shift} * torch.compiler.is_compiling())
        return x * self.weight
def build():
    return Model(8), (torch.randn(4096, 8),)
"""
    assert check_source(tmp_path, source, "training").status == status
