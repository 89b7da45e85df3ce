"""The rule can be applied to a plain function and its inputs."""

import random
import subprocess
import sys

import pytest
import torch
from checking import CPU, check_function

from compilewatch.engine.devices.cpu import Cpu


def layer(x, *, weights):
    return (x @ weights["first"]).relu()


def with_larger_gradient(x, *, weights):
    weight = weights["first"]
    return layer(x, weights={"first": weight + 0.05 * (weight - weight.detach())})


@pytest.mark.parametrize(
    ("compiled", "expected"),
    [
        (lambda x, weights: (x.flip(1) @ weights["first"].flip(0)).relu(), ("pass", None)),
        (lambda x, weights: layer(x, weights=weights) * 1.001, ("mismatch", "values")),
        (with_larger_gradient, ("mismatch", "gradient")),
        (lambda x, weights: x @ x, ("error", None)),
    ],
)
def test_verdict(compiled, expected):
    torch.manual_seed(0)
    inputs = (torch.randn(8, 32),), {"weights": {"first": torch.nn.Parameter(torch.randn(32, 32))}}
    verdict = check_function(layer, compiled, inputs, CPU)
    assert (verdict.status, verdict.kind) == expected
    assert inputs[1]["weights"]["first"].grad is None


def test_inputs_that_overlap_still_do_and_the_callers_state_is_left_alone():
    def add_then_read(first, second):
        first.add_(1)
        return second * 2

    def read_then_add(first, second):
        result = second * 2
        first.add_(1)
        return result

    values = torch.arange(8.0)
    generators = torch.get_rng_state().tolist(), random.getstate()
    assert check_function(add_then_read, read_then_add, ((values[:4], values[4:]), {}), CPU).status == "pass"
    assert check_function(add_then_read, read_then_add, ((values[:5], values[3:]), {}), CPU).status == "mismatch"
    assert values.equal(torch.arange(8.0))
    assert (torch.get_rng_state().tolist(), random.getstate()) == generators


def test_it_needs_neither_pydantic_nor_the_compiler():
    program = """if True:
        import sys
        sys.modules["pydantic"] = None
        from compilewatch.engine.checking.results import judge_results
        from compilewatch.engine.devices import get_device
        get_device("cuda")
        assert "torch._inductor.config" not in sys.modules
        import torch
        eager, compiled = ({"output": {"y": each(torch.ones(3))}} for each in (torch.sin, torch.cos))
        print(judge_results(compiled, eager, lambda float64: eager).status)
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "mismatch\n", done.stderr


def test_a_small_difference_is_not_blamed_on_the_compiler_if_our_own_rerun_fails():
    class Broken(Cpu):
        def reduced_precision(self, operator, result):
            raise RuntimeError("unreadable setting")

    inputs = (torch.randn(50),), {}
    small = check_function(torch.sin, lambda x: x.sin() * 1.001, inputs, Broken("cpu"))
    assert small.status == "inconclusive"
    assert "compilewatch itself failed" in small.detail and "unreadable setting" in small.detail
    large = check_function(torch.sin, lambda x: x.sin() * 2, inputs, Broken("cpu"))
    assert large.status == "mismatch" and "unreadable setting" in large.warnings[0]


def test_a_mismatch_says_so_if_the_model_rejects_jitter():
    def picky(x):
        assert x.sin().equal(x.sin())
        return x.sin()

    verdict = check_function(picky, lambda x: x.sin() * 1.001, ((torch.randn(50),), {}), CPU)
    assert verdict.status == "mismatch" and "rounding could not be ruled out" in verdict.warnings[0]
