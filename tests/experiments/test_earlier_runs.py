"""Which earlier results a bisection may use in place of measuring a version."""

import pytest
from journals import case, checked, loaded, select, write_run

from compilewatch.contract.config import Config
from compilewatch.contract.measurements import Outcome, Program
from compilewatch.experiments.earlier_runs import comparison_for
from compilewatch.experiments.sides import torch_side
from compilewatch.experiments.target import BisectTarget

NET = case("net")
TRAIN = {"net": {"command": "python train.py"}}


def model_run(status, source="source"):
    return [("load", NET, loaded(source=source)), ("accuracy", NET, checked(status))]


def program_run(status):
    counts = dict.fromkeys(["exit_code", "compiled_calls", "checked_calls", "eager_fallbacks"], 0)
    seconds = dict.fromkeys(["seconds", "compile_s", "checking_s", "cold_compile_s", "run_s"], 1)
    lists = {name: [] for name in ("functions", "findings", "breaks", "recompiles", "skipped_frames")}
    program = Program(command="python train.py", is_complete=True, source_hash="source", **counts, **seconds, **lists)
    return [("watch", NET, Outcome(status=status, program=program))]


def status_known_for_nightly(home, metric, nightly, good_end):
    """Each of the two runs is its outcomes and its config's keys."""
    write_run(home, 0, nightly[0], Config(**nightly[1]), packages={"torch": "2.14.0"})
    base = write_run(home, 1, good_end[0], Config(**good_end[1]), packages={"torch": "2.13.0"})
    assert select(home, "select count(*) from runs") == [(2,)]
    target = BisectTarget({"case_id": NET.id, "metric": metric, "rounds": None, "base": 1})
    row = comparison_for(home, torch_side("2.14.0"), target, base)
    return row and row["head_status"]


@pytest.mark.parametrize(
    ("source", "config", "expected"),
    [
        ("source", {}, "mismatch"),
        ("source", {"watch": {"check": False}}, "mismatch"),
        ("source", {"packages": ["numpy==1.26"]}, None),
        ("edited", {}, None),
    ],
)
def test_a_models_result_is_reused_if_only_torch_differs_in_what_the_model_uses(home, source, config, expected):
    nightly, good_end = (model_run("mismatch", source), config), (model_run("pass"), {})
    assert status_known_for_nightly(home, "accuracy_status", nightly, good_end) == expected


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, "mismatch"),
        ({"watch": {"eager_random": True}}, None),
        ({"programs": {"net": {"command": "python train.py --fast"}}}, None),
        ({"programs": {"net": {"command": "python train.py", "max_calls": 3}}}, None),
    ],
)
def test_a_programs_result_is_reused_if_it_was_started_and_watched_in_the_same_way(home, config, expected):
    nightly, good_end = (
        (program_run("mismatch"), {"programs": TRAIN} | config),
        (program_run("pass"), {"programs": TRAIN}),
    )
    assert status_known_for_nightly(home, "watch_status", nightly, good_end) == expected
