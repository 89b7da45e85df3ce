"""A near tie that falls the other way is no fault, and does not hide one.

The "compiled" side here is eager with one value moved by less than its rounding error, so no test depends on how this
processor rounds.
"""

from functools import partial

import pytest
import torch
from checking import CPU
from torch.nn import functional

from compilewatch.engine.checking import checker as checker_module
from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.subjects.subject import Call, Subject

GAP = 2**-22  # about one rounding error of the values below
# The operator, and a value on which it decides. The first element is put just below that value, and the second at 9.
DECISIONS = {
    "relu": (torch.relu, 0),
    "relu_in_place": (lambda x: x.clone().relu_(), 0),
    "leaky_relu": (functional.leaky_relu, 0),
    "relu6": (functional.relu6, 0),
    "abs": (torch.abs, 0),
    "clamp": (lambda x: x.clamp(min=0), 0),
    "maximum": (lambda x: torch.maximum(x, torch.zeros_like(x)), 0),
    "hardswish": (functional.hardswish, -3),
    "max_pool1d": (lambda x: functional.max_pool1d(x, 2), None),
    "max_pool2d": (lambda x: functional.max_pool2d(x[None], 3, 2, 1), None),
    "adaptive_max_pool2d": (lambda x: functional.adaptive_max_pool2d(x[None], 4), None),
    "max": (lambda x: x.max(1).values, None),
    "amax": (lambda x: x.amax(1), None),
    "min_of_all": (lambda x: (-x).min(), None),
}


def calls(decision, *, gap=-GAP, dtype=torch.float32, spoil=None):
    """Three calls of `decide(x * weight)`. In the third, the first element is `gap` above where the decision tips."""
    decide, threshold = DECISIONS[decision]
    generator = torch.Generator().manual_seed(0)
    weight = (torch.rand(16, 16, generator=generator) + 1).to(dtype).requires_grad_()
    for number in (1, 2, 3):
        x, offset = torch.randn(16, 16, generator=generator).to(dtype), torch.zeros(16, 16, dtype=dtype)
        if number == 3:
            # A maximum's first two elements are rivals, and larger than the rest.
            x[0, :2] = (7.3 if threshold is None else 1.3) / weight[0, :2].detach().float()
            product = (x.float() * weight.detach().float())[0]
            offset[0, 0] = (product[1] if threshold is None else threshold) - product[0].double() + 2 * gap

        def run(x=x, offset=offset, number=number):
            weight.grad = None
            output = decide(x * weight + offset)
            output.backward(torch.linspace(1, 2, output.numel()).view(output.shape).to(dtype))
            if spoil and number == 3:
                spoil(weight.grad)
            return output

        yield Call(run, lambda: {"gradient": {"weight.grad": weight.grad}})


def check(decision, eager_gap=-GAP, **compiled):
    eager = partial(calls, decision, gap=eager_gap)
    subject = Subject(eager, partial(eager, dtype=torch.float64), partial(calls, decision, **compiled), CPU)
    return AccuracyChecker(subject).check()


@pytest.fixture
def without_luck(monkeypatch):
    """Jitter tips a tie by chance. Ignore its results, so that only the search for ties can clear one."""
    monkeypatch.setattr(checker_module.TensorComparison, "add_rerun", lambda *args, **kwargs: None)


@pytest.mark.parametrize("decision", DECISIONS)
def test_a_near_tie_may_fall_either_way(decision, without_luck):
    for eager_gap in (-GAP, GAP):
        assert check(decision, eager_gap, gap=-eager_gap).status == "pass"


@pytest.mark.parametrize("decision", DECISIONS)
def test_the_same_difference_without_a_near_tie_is_a_fault(decision):
    gradients = []
    for gap in (-GAP, GAP):
        for call in calls(decision, gap=gap):
            call.run()
        gradients.append(call.state()["gradient"]["weight.grad"])
    difference = gradients[1] - gradients[0]
    assert difference.abs().max() > 0.1
    verdict = check(decision, -0.01, gap=-0.01, spoil=lambda gradient: gradient.add_(difference))
    assert (verdict.status, verdict.kind, verdict.call) == ("mismatch", "gradient", 3)


@pytest.mark.parametrize("decision", ["relu", "max_pool2d"])
def test_a_near_tie_does_not_hide_a_fault_in_the_same_call(decision):
    verdict = check(decision, gap=GAP, spoil=lambda gradient: gradient.mul_(1.5))
    assert (verdict.status, verdict.call) == ("mismatch", 3)


def test_an_exact_tie_must_be_settled_as_eager_does():
    def zeros_through(activation):
        x = torch.randn(64, generator=torch.Generator().manual_seed(0)).relu().requires_grad_()

        def run():
            activation(x * 1.1).sum().backward()

        yield Call(run, lambda: {"gradient": {"x.grad": x.grad}})

    eager = partial(zeros_through, torch.relu)
    passes_gradient_at_zero = partial(zeros_through, lambda x: torch.where(x >= 0, x, 0))
    assert AccuracyChecker(Subject(eager, eager, passes_gradient_at_zero, CPU)).check().status == "mismatch"
