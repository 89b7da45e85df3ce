"""One pass through the stages, `check` and `watch` on the oldest torch that we support. They use its private APIs."""

import os
import subprocess
from pathlib import Path

import pytest
from fault_corpus import file_of

from compilewatch.runners.cache import stage_code_folder

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]
RIGHT = """
    class Model(torch.nn.Linear):
        def forward(self, x):
            x = super().forward(x)
            torch._dynamo.graph_break()
            return x.relu()
    def build():
        return Model(8, 8), (torch.randn(4, 8),)
"""
CHECKS = """
import compilewatch, faulty_backends, torch
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout(0.1), torch.nn.BatchNorm1d(8))
for backend in ("aot_eager", faulty_backends.doubled_gradients):
    verdict = compilewatch.check(model, (torch.randn(4, 8),), backend=backend, raise_exception=False)
    print(verdict.status, verdict.kind, verdict.blame)
"""
GRADIENT_INSIDE = """
import torch
torch.compiler.config.force_disable_caches = True
layer = torch.nn.Linear(4, 1)
torch.compile(lambda x: torch.autograd.grad(layer(x).tanh().sum(), x))(torch.randn(5, 4, requires_grad=True))
"""
WITHOUT_A_PASS = """
import torch
from torch.fx.passes.graph_transform_observer import GraphTransformObserver
from compilewatch.engine.internals.switches import Switch, switching_off
exec(switching_off([Switch("pass", "remove_noop_ops")]))
for name in ("remove_noop_ops", "other"):
    print(GraphTransformObserver(torch.fx.symbolic_trace(torch.nn.ReLU()), name).apply_graph_pass(lambda _: "ran"))
"""


@pytest.fixture(scope="module")
def stored(measure, python):
    stages = ["coverage", "performance", "profile", "diagnose"]
    timing = {"min_processes": 2, "budget": 0.1}
    return measure(
        {"right": RIGHT}, models=[str(file_of("trunc_reciprocal"))], python=python, stages=stages, timing=timing
    )


def test_a_right_model_passes_every_stage(stored):
    assert stored.rows("from runs")[0]["torch_version"].startswith("2.9.1")
    rows = stored.rows("from results where model = 'right'")
    wanted = dict.fromkeys(["load", "coverage", "accuracy", "performance", "profile"], "pass")
    assert {row["stage"]: row["status"] for row in rows} == wanted, rows


def test_what_torchs_internals_tell_is_stored(stored):
    assert stored.rows("select line from graph_breaks where model = 'right'") == [{"line": 5}]
    row = stored.by_model("speedups")["right"]
    assert row["cold_compile_s"] > 0 and row["warm_compile_s"] > 0
    lines = stored.rows("select line from line_times where model = 'right' and compiled_ms > 0")
    assert {4, 6} <= {row["line"] for row in lines}


def test_a_real_fault_of_inductor_is_diagnosed(stored):
    [row] = stored.rows("from diagnoses")
    assert (row["model"], row["status"], row["blame"]) == ("trunc_reciprocal", "pass", "inductor")
    assert row["is_confirmed"] and row["culprit"] and row["workaround"]


def test_a_pass_can_be_turned_off(python):
    variables = {**os.environ, "PYTHONPATH": str(stage_code_folder())}
    done = subprocess.run([python, "-c", WITHOUT_A_PASS], env=variables, capture_output=True, text=True)
    assert done.stdout.split() == ["None", "ran"], done.stderr


def test_check(python):
    variables = {**os.environ, "PYTHONPATH": f"{stage_code_folder()}:{TESTS / 'support'}"}
    done = subprocess.run([python, "-c", CHECKS], env=variables, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["pass None None", "mismatch gradient backend"], done.stderr


def test_watch_checks_right_code_and_its_gradients(watch, python):
    outcome, _ = watch([str(python), str(TESTS / "watching/programs/beyond_a_replay.py")], free_seconds=1e6)
    assert outcome.status == "pass", outcome.detail
    assert [each for each in outcome.program.findings if each.kind == "own_fault"] == []


def test_watch_names_wrong_code(watch, python):
    outcome, _ = watch([str(python), str(TESTS / "watching/programs/wrong.py")], free_seconds=1e6)
    found = {(each.function, each.kind) for each in outcome.program.findings}
    wrong = ["wrong_output", "wrong_once", "wrong_gradient", "loses_a_write", "WrongBuffer", "misses_a_hook"]
    assert {name for name, kind in found if kind == "mismatch"} == set(wrong)
    assert {("breaks", "graph_break"), ("cannot_be_compiled", "error")} <= found


def test_a_backward_pass_may_be_compiled_inside_a_watched_call(watch, python):
    outcome, _ = watch([str(python), "-c", GRADIENT_INSIDE])
    assert outcome.status == "pass", outcome.detail
