"""The suite `operators`."""

import subprocess
import sys
from pathlib import Path

import pytest

from compilewatch.contract.config import Config
from compilewatch.planning.plan import make_plan
from compilewatch.report.formats import render_report

SUPPORT = str(Path(__file__).parents[1] / "support")


def test_the_load_stage_lists_them_and_none_is_timed(tmp_path):
    plan = make_plan(Config(suites=["operators"], modes=["inference", "training"], include=["*add"]), tmp_path, "cpu")
    assert {stage: len(ids) for stage, ids in plan.stages.items()} == {
        "environment": 1, "load": 2, "accuracy": 0, "diagnose": 0,
    }  # fmt: skip


@pytest.mark.slow
def test_each_operator_is_a_case_and_a_wrong_gradient_is_named(measure):
    names = ["erf", "searchsorted", "nonzero", "bitwise_and", "empty"]
    stored = measure(
        suites=["operators"],
        stages=["accuracy"],
        modes=["training"],
        include=[f"operator:{name}" for name in names],
        variants=["planted"],
        custom_variants={"planted": {"backend": "faulty_operators:wrong_erf_gradient"}},
        paths=[SUPPORT],
    )
    rows = {name.removeprefix("operator:"): row for name, row in stored.by_model("accuracy").items()}
    assert {name: row["status"] for name, row in rows.items()} == {
        "erf": "mismatch", "searchsorted": "pass", "bitwise_and": "pass", "nonzero": "inconclusive",
    }  # fmt: skip
    assert rows["erf"]["kind"] == "gradient"
    assert "4 cases: 2 pass" in render_report(stored.home, None, "text")
    assert stored.rows("select planned, passed from summary") == [{"planned": 4, "passed": 2}]
    repro = stored.home.path / rows["erf"]["repro"]
    ran = subprocess.run([sys.executable, repro], env={"PYTHONPATH": SUPPORT}, capture_output=True, text=True)
    assert ran.returncode == 1
    assert ".grad" in ran.stdout
