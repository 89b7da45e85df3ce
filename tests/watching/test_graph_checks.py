"""What is checked where a replay cannot go, and the differences that are not in a function's outputs."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def right(watch, programs):
    return watch(f"python {programs / 'beyond_a_replay.py'} > output", free_seconds=1e6)


@pytest.fixture(scope="module")
def wrong(watch, programs):
    outcome, _ = watch(f"python {programs / 'subtly_wrong.py'}", free_seconds=0)
    assert outcome.program.exit_code == 0, outcome.detail
    return [each for each in outcome.program.findings if each.kind in ("mismatch", "error", "own_fault")]


def test_no_side_effect_is_repeated(right, programs):
    alone = subprocess.run(
        [sys.executable, programs / "beyond_a_replay.py"], capture_output=True, text=True, check=True
    )
    assert (right[1] / "output").read_text() == alone.stdout


def test_all_of_it_passes(right):
    assert right[0].status == "pass", right[0].detail
    assert [each for each in right[0].program.findings if each.kind == "own_fault"] == []


@pytest.mark.parametrize(
    "name",
    [
        *("custom_operators", "bound_c_function", "imports_ctypes", "changes_a_scaler", "Reentrant", "NotReentrant"),
        *("UnderCompiledAutograd", "input_gradient", "branches", "checkpoints_a_dropout", "changes_an_intermediate"),
        *("in_a_worker", "repeats_a_region"),
    ],
)
def test_values_and_gradients_are_checked(right, name):
    [function] = [each for each in right[0].program.functions if each.function == name]
    assert function.checked_calls >= 4 and function.checked_gradients == 4, right[0].program.findings


@pytest.mark.parametrize("name", ["changes_a_scaler", "attends", "yields"])
def test_what_is_harmless_is_replayed_too(right, name):
    assert name not in right[0].detail
    assert [each.checked_calls for each in right[0].program.functions if each.function == name] == [4]


EXPECTED = [
    ("saliency", "mismatch", 1, "args[0].grad is off by 0.01"),
    ("not_replayed", "mismatch", 1, "x.grad is off by 0.01"),
    ("wrong_in_the_second_pass", "mismatch", 1, "args[0].grad is off by 0.01"),
    ("wrong_argument", "mismatch", 1, "argument 1 of example::total"),
    ("idle_head", "mismatch", 1, "idle.weight.grad is all zeros, and None in eager"),
    ("returned_intermediate", "mismatch", 1, "the gradient of output[0] lacks what flows through output[1]"),
    ("aliases_its_input", "mismatch", 1, "args[0] and output share memory only when compiled"),
    ("should_raise", "mismatch", 1, "the compiled code returns a result where eager raises RuntimeError"),
    ("small_update", "mismatch", 1, "the change of args[0] is off by 0.1"),
    ("loses_its_gradient", "mismatch", 1, "output passes a gradient on only in eager"),
    ("loses_one_path", "mismatch", 1, "args[1].grad is off by 1"),
    ("runs_a_generator_early", "mismatch", 1, "yielded[0] exists only in the compiled run"),
    ("loses_a_return_value", "mismatch", 1, "output['return value'] exists only in eager"),
    ("loses_a_methods_append", "mismatch", 1, "events[0] exists only in eager"),
    ("misses_an_append", "mismatch", 190, "seen[0] exists only in eager"),
    ("ignores_a_cache", "mismatch", 1, "output is off by 1"),
    ("repeats_a_cached_call", "mismatch", 2, "loads[0]"),
    ("leaves_overrides_off", "mismatch", 1, "the state of __torch_function__ is"),
    ("leaves_a_level_open", "mismatch", 1, "the forward-mode level is 0, and -1 in eager"),
    ("changes_an_attribute", "mismatch", 1, "args[0].uses"),
    ("takes_the_traced_branch", "mismatch", 1, "output is off by"),
    ("takes_the_traced_formula", "mismatch", 1, "args[0].grad is off by"),
    ("changes_an_inference_tensor", "mismatch", 1, "the compiled code returns a result where eager raises"),
    ("differentiated_under_vmap", "error", 1, "its backward pass raises RuntimeError: It looks like"),
    ("differentiated_twice", "error", 1, "its backward pass raises RuntimeError"),
    ("two_passes", "error", 1, "its backward pass raises RuntimeError: Trying to backward"),
]


@pytest.mark.parametrize(("name", "kind", "call", "detail"), EXPECTED)
def test_a_difference_is_named(wrong, name, kind, call, detail):
    first = next(each for each in wrong if each.function == name)
    assert (first.kind, first.call, first.detail[: len(detail)]) == (kind, call, detail)


def test_nothing_else_is_blamed_on_the_compiler(wrong):
    assert {each.function for each in wrong} == {name for name, *_ in EXPECTED}
