"""A large model's gradients are kept as sketches, which saves memory and hides no fault."""

import weakref
from functools import partial

import pytest
import torch
from checking import CPU, check_source

from compilewatch.engine.checking import observer, snapshot
from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.error_norms import error_norms
from compilewatch.engine.checking.sketch import sketch_tensor
from compilewatch.engine.subjects.subject import Call, Subject

WIDTH, LAYERS = 1100, 4
WRONG_MLP = f"""
    class Mlp(torch.nn.Sequential):
        def forward(self, x):
            return super().forward(x) * (1.01 if torch.compiler.is_compiling() else 1)
    def other_inputs():
        return torch.randn(3, {WIDTH})
    def build():
        return Mlp(*(torch.nn.Linear({WIDTH}, {WIDTH}) for _ in range({LAYERS}))), (torch.randn(2, {WIDTH}),)
"""


def test_the_copies_take_less_than_three_times_the_parameters_bytes_even_if_every_gradient_is_wrong(
    tmp_path, monkeypatch
):
    alive, sizes = weakref.WeakSet(), []

    def watched(*args, **kwargs):
        taken = snapshot.take_snapshot(*args, **kwargs)
        alive.update(each.value.untyped_storage() for each in taken.values.values())
        sizes.append(sum(storage.nbytes() for storage in alive))
        return taken

    monkeypatch.setattr(observer, "take_snapshot", watched)
    assert check_source(tmp_path, WRONG_MLP, "training").status == "mismatch"
    assert 1 < max(sizes) / (4 * LAYERS * WIDTH**2) < 3


def swap_two_rows(gradient):
    gradient[[3, 4]] = gradient[[4, 3]]


FAULTS = {
    "scale": (lambda gradient: gradient.mul_(1.001), "gradient"),
    "one_element": (lambda gradient: gradient[77, 5].add_(0.01), "gradient"),
    "last_element": (lambda gradient: gradient[-1, -1].add_(0.01), "gradient"),
    "swapped_rows": (swap_two_rows, "gradient"),
    "nan": (lambda gradient: gradient[9, 9].fill_(torch.nan), "nonfinite"),
    "shape": (lambda gradient: gradient.resize_(1024, 100), "shape"),
    "none": (lambda gradient: gradient.mul_(3).div_(3), None),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_shows_in_a_sketch(name, monkeypatch):
    def calls(spoil=None):
        gradient = torch.randn(100, 1024, generator=torch.Generator().manual_seed(0))
        state = {"parameter": {"weight": torch.ones(100, 1024)}, "gradient": {"weight.grad": gradient}}
        yield Call(lambda: (spoil and spoil(gradient), 0)[1], lambda: state)

    monkeypatch.setattr(snapshot, "_MAX_PARAMETERS_IN_FULL", 0)
    spoil, kind = FAULTS[name]
    checker = AccuracyChecker(Subject(calls, calls, partial(calls, spoil), CPU))
    verdict = checker.check()
    assert (verdict.status, verdict.kind) == ("mismatch" if kind else "pass", kind)
    assert not checker.changes_state


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_sketch_keeps_the_size_and_the_bias_of_an_error(dtype):
    reference, noise = torch.randn(2, 512, 512, generator=torch.Generator().manual_seed(0))
    pair = (reference * 1.05 + noise / 10).to(dtype), reference.to(dtype)
    sketches = [sketch_tensor(each) for each in pair]
    full, sketched = error_norms(*pair), error_norms(*sketches)
    assert (sketches[0].dtype, sketches[0].numel()) == (dtype, 512 * 512 / 16)
    assert (sketched.relative, sketched.bias) == pytest.approx((full.relative, full.bias), rel=0.1)
