"""A model whose output does not depend on its inputs cannot show a fault, so it does not simply pass."""

import pytest
import torch
from checking import check_source

from compilewatch.engine.subjects.instance import ModelInstance


def program(expression, compiled=None):
    return f"""
        import torch.nn.functional as F
        WEIGHT = torch.linspace(-1, 1, 32 * 32).cos().view(32, 32).tril()
        def forward(x):
            y = x @ WEIGHT.to(x.dtype)
            return ({compiled or expression}) if torch.compiler.is_compiling() else ({expression})
        def build():
            return forward, (torch.rand(16, 32),)
    """


ALWAYS_THE_SAME = "the output was the same for all the inputs that were tried"
CONSTANT = {
    "noise": "F.group_norm(y, 4).mean(1)",
    "noise_in_float64": "F.group_norm(y.double(), 4).mean(1)",
    "noise_without_float64": "F.group_norm(y @ WEIGHT.float(), 4).mean(1)",
    "rectified_noise": "F.group_norm(F.gelu(y), 4).mean(1).relu()",
    "one_element_of_noise": "F.layer_norm(y, [32]).mean().neg().relu()",
    "zeros": "F.gelu(y.amax(1, keepdim=True) - y.amax(1, keepdim=True).mean(1, keepdim=True))",
    "clamped_to_zero": "y.clamp(max=0).clamp(0, 1)",
    "ones": "y.mean(1, keepdim=True).softmax(1)",
    "ones_and_noise": "y.softmax(1).sum(1)",
    "nans": "y * torch.nan",
    "integers": "y.abs().ge(0).long()",
}


@pytest.mark.parametrize("name", CONSTANT)
def test_a_constant_output_is_inconclusive(tmp_path, name):
    outcome = check_source(tmp_path, program(CONSTANT[name]))
    assert outcome.status == "inconclusive"
    assert "does not depend on the inputs" in outcome.detail


@pytest.mark.parametrize("expression", ["x.sum()", "x.sort().values", "x.neg().relu()", "(x - 9).relu()", "y * 1e-30"])
def test_an_output_that_other_inputs_change_passes(tmp_path, expression):
    outcome = check_source(tmp_path, program(expression))
    assert (outcome.status, outcome.accuracy.warning) == ("pass", None)


def test_a_fault_that_the_given_inputs_hide_is_found(tmp_path):
    outcome = check_source(tmp_path, program("x.neg().relu()", compiled="x.neg().relu() * 2"))
    assert outcome.status == "mismatch"
    assert outcome.detail.startswith("with random inputs, call 2: output is off by 1")


def test_a_model_that_uses_only_shapes_passes_with_a_warning(tmp_path):
    outcome = check_source(tmp_path, program("torch.ones_like(x).tril()"))
    assert (outcome.status, outcome.accuracy.warning) == ("pass", ALWAYS_THE_SAME)


@pytest.mark.parametrize(("ending", "status"), [("", "pass"), (" * 0", "inconclusive")])
def test_inputs_that_cannot_be_varied_do_not_count_against_the_model(tmp_path, ending, status):
    source = f"""
        TABLE = torch.randn(5, 8)
        def build(): return lambda ids: TABLE[ids].tanh(){ending}, (torch.ones(2, 6, dtype=torch.long),)
    """
    assert check_source(tmp_path, source).status == status


@pytest.mark.parametrize(
    ("function", "detail"),
    [
        ("lambda x: left_to_eager(x)", "nothing was captured"),
        ("lambda x: KEPT.append(x.sin())", "nothing to compare"),
        ("lambda x: (x.sin(), x[: next_length()] + 1)", "output[1] could not be compared"),
    ],
)
def test_a_check_that_compared_nothing_is_inconclusive(tmp_path, function, detail):
    source = f"""
        import secrets
        KEPT, left_to_eager = [], torch.compiler.disable(lambda x: x.sin())
        next_length = torch.compiler.disable(lambda: 2 + secrets.randbelow(990))
        def build(): return {function}, (torch.randn(999),)
    """
    outcome = check_source(tmp_path, source)
    assert (outcome.status, detail in outcome.detail) == ("inconclusive", True)


def test_an_expanded_input_is_varied_too(tmp_path):
    outcome = check_source(tmp_path, "def build(): return torch.sin, (torch.randn(1, 8).expand(4, 8),)")
    assert (outcome.status, outcome.accuracy.warning) == ("pass", None)


def test_a_model_that_works_in_place_is_judged_by_its_inputs(tmp_path):
    assert check_source(tmp_path, program("x.mul_(2).ge(-1e9).all()")).status == "pass"


@pytest.mark.parametrize("indices", [[5, 9], [[0, 1, 2], [0, 1, 2]], [[3, 3], [7, 7]]])
@pytest.mark.parametrize("change", ["random", "large"])
def test_other_inputs_never_write_to_one_index_twice(indices, change):
    """Which of two writes wins is undefined, so eager and compiled could rightly differ."""
    before, after = torch.tensor(indices), torch.tensor(indices)
    ModelInstance(None, ((after,), {}), None, None).change_inputs(change)
    assert not after.equal(before) and before.min() <= after.min() and after.max() <= before.max()
    assert (after.view(-1, 1) == after.view(-1)).equal(before.view(-1, 1) == before.view(-1))
