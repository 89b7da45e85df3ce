"""The fuzz stage, from a planted fault to its bug report, and on the nights after."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.execution.run_journal import RunJournal
from compilewatch.experiments.sides import plan_again
from compilewatch.planning.derived import only_cases
from compilewatch.planning.plan import make_plan
from compilewatch.report.formats import render_report
from compilewatch.store.faults import kept_faults

SUPPORT = str(Path(__file__).parents[1] / "support")


def settings(backend):
    """One batch runs. With this seed it has no gradients, which the planted fault needs."""
    variant = {"variants": ["planted"], "custom_variants": {"planted": {"backend": backend}}, "paths": [SUPPORT]}
    return {**variant, "stages": ["fuzz"], "fuzz": {"minutes": 0.001, "seed": 3}, "jobs": 1}


@pytest.fixture(scope="module")
def first_night(measure):
    return measure(**settings("faulty_backends:dropped_mutation"))


def test_the_stage_is_off_unless_asked_for_and_runs_no_model(tmp_path):
    assert "fuzz" not in make_plan(Config(), tmp_path, "cpu").stages
    plan = make_plan(Config(stages=["fuzz"], variants=["default", "dynamic"]), tmp_path, "cpu")
    assert {stage: len(ids) for stage, ids in plan.stages.items()} == {
        "environment": 1, "fuzz": 2, "accuracy": 0, "diagnose": 0,
    }  # fmt: skip
    assert list(only_cases(plan, plan.stages["fuzz"][:1]).stages) == list(plan.stages)  # as a worker gets it


def test_a_fault_that_no_campaign_has_found_is_refused(tmp_path):
    with pytest.raises(UsageError, match="No campaign has found 'fault:0123'"):
        make_plan(Config(models=["fault:0123"]), tmp_path, "cpu")


@pytest.mark.slow
def test_many_failures_become_few_faults_with_scripts_that_fail_only_when_compiled(first_night):
    [campaign], diagnoses = first_night.rows("from campaigns"), first_night.rows("from diagnoses")
    assert (campaign["status"], campaign["seed"]) == ("pass", 3)
    assert campaign["programs"] > campaign["failures"] > campaign["faults"] == len(diagnoses) > 0
    assert len({row["fault"] for row in diagnoses}) == len(diagnoses)
    home, row = first_night.home.path, diagnoses[0]
    assert "def function(" in (home / row["bug_report"]).read_text()

    def exit_status(**variables):
        variables = {**os.environ, "PYTHONPATH": SUPPORT, **variables}
        return subprocess.run([sys.executable, home / row["minimal"]], env=variables, capture_output=True).returncode

    assert (exit_status(), exit_status(TORCH_COMPILE_DISABLE="1")) == (1, 0)


@pytest.mark.slow
def test_a_fault_can_be_planned_again_for_a_bisection(first_night):
    row = first_night.rows("from diagnoses order by run_id")[0]
    plan = plan_again(RunJournal.of(first_night.home, row["run_id"]), Config(), {row["case_id"]}, "bisect")
    assert plan.stages["accuracy"] == [row["case_id"]]
    assert "fuzz" not in plan.stages


@pytest.mark.slow
@pytest.mark.long
def test_later_nights_say_whether_a_fault_is_still_there(measure, first_night):
    def states():
        text = render_report(first_night.home, None, "text")
        lines = [line for line in text.splitlines() if line.strip().startswith("fault:") and "planted  " in line]
        return {state for state in ("new", "still there", "fixed") for line in lines if f"  {state}  " in line}

    assert states() == {"new"}
    measure(folder=first_night.folder, **settings("faulty_backends:dropped_mutation"))
    assert "still there" in states()
    measure(folder=first_night.folder, **settings("eager"))
    assert states() == {"fixed"}
    assert all(each.is_fixed for each in kept_faults(first_night.home, "cpu"))  # and so they are no longer avoided
    assert "Fuzzing" in render_report(first_night.home, None, "html")


@pytest.mark.slow
def test_failures_that_do_not_show_alone_are_counted(measure):
    [campaign] = measure(**settings("faulty_backends:wrong_only_in_a_large_graph")).rows("from campaigns")
    assert campaign["failures"] > campaign["faults"] == 0
    assert f"{campaign['failures']} of the failures could not be confirmed" in campaign["detail"]
