"""Whole diagnoses, of faults that are planted in one operator."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SUPPORT = Path(__file__).parents[2] / "support"
BURIED = """
    class Gate(torch.nn.Module):
        def forward(self, x):
            return x * torch.erf(x[:, :1] + 1)
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.gate, self.last = torch.nn.Linear(8, 24), Gate(), torch.nn.Linear(24, 4)
        def forward(self, x):
            return self.last(self.gate(self.first(x).tanh())).sigmoid()
    def build():
        return Model(), (torch.randn(6, 8),)
"""
TWICE = """
    def model(x):
        first = torch.erf(x).sin()
        middle = first.cos() * x
        return torch.erf(middle) + first
    def build():
        return model, (torch.randn(6, 8),)
"""
ONE_VALUE = """
    def build():
        return lambda x: torch.erf(x).sin() + 1, (torch.linspace(-1, 1, 33),)
"""
ALL_OF_IT = """
    def build():
        return lambda x: torch.erf(x), (torch.randn(6),)
"""
IN_A_LIBRARY = """
    from timm.layers import Mlp
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.mlp = torch.nn.Sequential(Mlp(8, 16), Mlp(8, 16))
        def forward(self, x):
            return self.mlp(x.sin()).cos()
    def build():
        return Model(), (torch.randn(6, 8),)
"""


def compiling_with(backend):
    variants = {"planted": {"backend": f"faulty_operators:{backend}"}}
    return {"variants": ["planted"], "custom_variants": variants, "paths": [SUPPORT]}


def diagnose(measure, sources, backend, **settings):
    return measure(sources, stages=["diagnose"], **compiling_with(backend), **settings)


def exit_status(script, **variables):
    variables = {**os.environ, "PYTHONPATH": str(SUPPORT), **variables}
    return subprocess.run([sys.executable, script], env=variables, capture_output=True).returncode


@pytest.fixture(scope="module")
def stored(measure):
    return diagnose(measure, {"buried": BURIED, "twice": TWICE, "all_of_it": ALL_OF_IT}, "wrong_erf")


def test_the_line_module_and_operator_are_found_and_confirmed(stored):
    row = stored.by_model("diagnoses")["buried"]
    assert (row["status"], Path(row["file"]).name, row["line"]) == ("pass", "buried.py", 4)
    assert (row["module"], row["operator"], row["direction"], row["is_confirmed"]) == ("gate", "erf", "forward", True)


def test_the_minimal_script_fails_only_when_it_compiles(stored):
    row = stored.by_model("diagnoses")["buried"]
    script = stored.home.path / row["minimal"]
    assert (row["minimal_ops"], row["needs_values"]) == (1, False)
    assert "x1 = torch.randn(1, 1)" in script.read_text()
    assert (exit_status(script), exit_status(script, TORCH_COMPILE_DISABLE="1")) == (1, 0)


def test_the_workaround_passes_and_the_users_file_is_as_it_was(stored, measure):
    row = stored.by_model("diagnoses")["buried"]
    assert "return x * run_eagerly(torch.erf, x[:, :1] + 1)" in row["workaround"]
    assert row["speedup_kept"] > 0
    assert "run_eagerly" not in Path(row["file"]).read_text()
    fixed = [str(stored.home.path / row["workaround_file"])]
    again = measure(models=fixed, stages=["coverage", "accuracy"], **compiling_with("wrong_erf"))
    [after] = again.rows("select accuracy.status, pct_ops from accuracy join coverage using (run_id, model)")
    assert after["status"] == "pass"
    assert 0.5 < after["pct_ops"] < 1


def test_a_fault_in_two_places_lists_both_and_is_still_one_fault(stored):
    rows = stored.by_model("diagnoses")
    assert sorted(each["line"] for each in rows["twice"]["lines"]) == [3, 5]
    assert rows["twice"]["workaround"].count("# In place of line") == 2
    assert rows["twice"]["fault"] == rows["buried"]["fault"]


def test_running_everything_eagerly_is_no_workaround(stored):
    row = stored.by_model("diagnoses")["all_of_it"]
    assert (row["status"], row["line"], row["workaround"]) == ("inconclusive", 3, None)
    assert "leaves some of it compiled" in row["detail"]


@pytest.mark.parametrize(
    ("backend", "mode", "failure", "direction"),
    [
        pytest.param("wrong_erf_gradient", "training", "mismatch", "backward", marks=pytest.mark.long),
        ("no_erf", "inference", "error", "forward"),
        ("crashing_erf", "inference", "crash", "forward"),
    ],
)
def test_each_kind_of_failure_is_diagnosed(measure, backend, mode, failure, direction):
    [row] = diagnose(measure, {"buried": BURIED}, backend, modes=[mode]).rows("from diagnoses")
    assert (row["status"], row["failure"], row["direction"]) == ("pass", failure, direction)
    assert (row["line"], row["minimal_ops"]) == (4, 1)


@pytest.mark.long
def test_a_script_that_needs_the_models_values_says_so(measure):
    [row] = diagnose(measure, {"one_value": ONE_VALUE}, "erf_wrong_at_one_value").rows("from diagnoses")
    assert row["needs_values"]
    assert "0.8125" in row["minimal_text"]
    assert "these values come from the model" in row["minimal_text"]


@pytest.mark.long
def test_a_line_in_a_library_comes_with_the_users_own_and_is_cured_in_every_layer(measure):
    [row] = diagnose(measure, {"library": IN_A_LIBRARY}, "wrong_gelu").rows("from diagnoses")
    assert ("timm" in Path(row["file"]).parts, row["module"]) == (True, "mlp.0.act")
    assert (Path(row["caller_file"]).name, row["caller_line"]) == ("library.py", 8)
    assert row["workaround_kind"] == "module"
    assert "'mlp.0.act',\n    'mlp.1.act'," in row["workaround"]


def test_a_backend_that_fails_on_everything_is_not_put_down_to_a_line(measure):
    [row] = diagnose(measure, {"buried": BURIED}, "no_graph").rows("from diagnoses")
    assert (row["status"], row["line"], row["workaround"]) == ("inconclusive", None, None)
    assert "even x + 1 fails" in row["detail"]


def test_a_fault_that_does_not_repeat_is_flaky_and_has_no_location(measure):
    [row] = diagnose(measure, {"buried": BURIED}, "wrong_erf_once").rows("from diagnoses")
    assert (row["status"], row["is_flaky"], row["line"]) == ("inconclusive", True, None)


def test_a_budget_that_runs_out_names_the_steps_that_are_left(measure):
    [row] = diagnose(measure, {"buried": BURIED}, "wrong_erf", diagnose={"budget": 0.01}).rows("from diagnoses")
    assert (row["status"], row["is_flaky"]) == ("inconclusive", False)
    assert row["not_reached"] == ["repeat", "minimize", "culprit", "locate", "workaround", "speed"]
    assert "budget of 0.01 s ran out" in row["detail"]


@pytest.mark.long
def test_a_real_fault_of_inductor_gets_a_culprit(measure):
    """Inductor computes this product of indexes in 32 bits. When torch mends that, find another fault."""
    source = """
        def build():
            return lambda x: x.sin() + torch.arange(8) * torch.tensor([2_000_000_000]), (torch.randn(8),)
    """
    [row] = measure({"wraps": source}, stages=["diagnose"]).rows("from diagnoses")
    assert (row["status"], row["blame"], row["line"]) == ("pass", "inductor", 3)
    assert row["culprit"].startswith("lowering ")
