"""What the watcher finds in a program, and that it leaves the program as it was."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from compilewatch.planning.config_file import load_config

pytestmark = pytest.mark.slow


def of_function(rows, name):
    return [row for row in rows if row.function == name]


@pytest.fixture(scope="module")
def right(watch, programs):
    return watch(f"python {programs / 'right.py'} > output", free_seconds=1e6)


@pytest.fixture(scope="module")
def wrong(watch, programs):
    """This one runs in a Python that can import only torch."""
    only_torch = programs.parents[1] / "support" / "only_torch"
    return watch(f"PYTHONPATH=$PYTHONPATH:{only_torch} python {programs / 'wrong.py'}", free_seconds=1e6)[0]


def test_checking_changes_nothing_that_the_program_computes(right, programs):
    alone = subprocess.run([sys.executable, programs / "right.py"], capture_output=True, text=True, check=True)
    assert (right[1] / "output").read_text() == alone.stdout


def test_right_functions_pass(right):
    outcome = right[0]
    assert [each for each in outcome.program.findings if each.kind in ("mismatch", "error", "own_fault")] == []
    assert (outcome.status, outcome.detail) == ("pass", "of runs_a_command, only the graphs were checked")


@pytest.mark.parametrize(
    "name",
    [
        *("changes_globals", "changes_a_closure", "ChangesItsClass", "prints_and_logs", "draws_everywhere"),
        *("takes_from_an_iterator", "changes_a_view", "returns_an_object", "calls_another", "in_a_thread"),
        *("Adam.step", "ClipsInAHook", "frees_its_input", "takes_a_subclass", "uses_local_classes"),
        *("uses_up_iterators", "notes_on_a_tensor"),
    ],
)
def test_every_call_is_checked(right, name):
    [function] = of_function(right[0].program.functions, name)
    assert (function.calls, function.checked_calls) == (4, 4), of_function(right[0].program.findings, name)


def test_calls_beside_a_thread_that_draws_random_numbers_are_checked(right):
    assert of_function(right[0].program.functions, "BesideAThread")[0].checked_calls == 5


@pytest.mark.parametrize("name", ["Trains", "Checkpointed", "UnderAutocast"])
def test_gradients_are_checked_in_the_programs_own_backward_pass(right, name):
    [function] = of_function(right[0].program.functions, name)
    assert (function.checked_calls, function.checked_gradients) == (8, 8), of_function(right[0].program.findings, name)


def test_a_call_that_cannot_be_replayed_says_why(right):
    [finding] = [each for each in of_function(right[0].program.findings, "runs_a_command") if each.kind == "unchecked"]
    reason = "it calls system(), whose effect cannot be undone"
    assert finding.detail.startswith(f"its graphs were checked, but its Python was not replayed, because {reason}.")


def test_draws_from_numpy_are_no_pass_until_its_seed_has_an_effect(watch, programs):
    outcome = watch(f"python {programs / 'numpy_draws.py'}")[0]
    assert (outcome.status, outcome.detail) == (
        "inconclusive",
        "the results of ignores_the_seed were not checked, because it draws from NumPy's generator, which Dynamo "
        "replaces with torch's. np.random.seed has no effect on it unless you set "
        "torch._dynamo.config.use_numpy_random_stream.",
    )
    assert of_function(outcome.program.functions, "follows_the_seed")[0].checked_calls == 1


@pytest.mark.parametrize(
    ("name", "call", "tensor", "wrong_calls"),
    [
        ("wrong_output", 1, "output", 8),
        ("wrong_once", 7, "output", 1),
        ("wrong_gradient", 1, "args[0].grad", 8),
        ("loses_a_write", 1, "args[0]", 8),
        ("WrongBuffer", 1, "the change of self.total", 8),
        ("misses_a_hook", 5, "output", 4),
    ],
)
def test_a_wrong_call_is_named(wrong, name, call, tensor, wrong_calls):
    [finding] = [each for each in of_function(wrong.program.findings, name) if each.kind == "mismatch"]
    assert (finding.call, finding.detail.partition(" is off")[0]) == (call, tensor)
    assert of_function(wrong.program.functions, name)[0].wrong_calls == wrong_calls
    assert wrong.status == "mismatch"


def test_a_failure_of_the_compiler_shows_even_if_the_program_catches_it(wrong):
    [finding] = [each for each in of_function(wrong.program.findings, "cannot_be_compiled") if each.kind == "error"]
    assert "no kernel for this" in finding.detail


def test_a_saved_call_runs_without_the_program(wrong):
    [finding] = [each for each in of_function(wrong.program.findings, "misses_a_hook") if each.saved_case]
    model, args, kwargs = runpy.run_path(finding.saved_case)["build"]()
    [(name, layers)] = model.named_children()
    assert name == "hooked"
    for function in (model, torch.compile(model, backend="eager")):  # a fresh compile sees the hook
        torch.testing.assert_close(function(*args, **kwargs), -layers[0](*args).tanh())
    config = load_config(Path(finding.saved_case).with_name("compilewatch.toml"), {})
    assert (config.models, config.modes) == ([finding.saved_case], ["training"])
    assert config.custom_variants["as-in-program"].backend == "eager"


def test_only_its_owner_can_read_a_saved_call(wrong):
    [finding] = [each for each in of_function(wrong.program.findings, "wrong_output") if each.saved_case]
    folder = Path(finding.saved_case).parent
    assert {each.stat().st_mode & 0o077 for each in (folder, *folder.iterdir())} == {0}


def test_a_graph_break_has_its_line_and_a_cure(wrong, programs):
    [finding] = of_function(wrong.program.findings, "breaks")
    assert "# the break" in (programs / "wrong.py").read_text().splitlines()[finding.line - 1]
    assert (finding.kind, finding.file, finding.count) == ("graph_break", str(programs / "wrong.py"), 1)
    assert "torch.where" in finding.cure


def test_the_recompile_limit_and_the_eager_calls_after_it(wrong):
    [function] = of_function(wrong.program.functions, "recompiles")
    assert (function.recompiles, function.limit_call, function.eager_calls, function.checked_calls) == (7, 9, 4, 8)
    assert of_function(wrong.program.findings, "recompiles")[0].detail == "name is no longer ''"
