"""The built-in cases keep their promises."""

from unittest.mock import patch

import pytest
import torch

from compilewatch.engine.devices import get_device
from compilewatch.exporters import discover, evaluation
from compilewatch.planning.exporters import built_in_programs
from compilewatch.stages.exporters.program import program_from_class

CASES = discover()


def test_the_host_plans_the_cases_that_the_stage_has():
    assert built_in_programs() == list(CASES)
    assert len(CASES) == 39


@pytest.mark.parametrize("name", CASES)
def test_the_first_size_that_can_change_does(name):
    first, *others = (
        [each.shape[0] for each in args if isinstance(each, torch.Tensor)]
        for args, _ in program_from_class(CASES[name], get_device("cpu")).input_sets
    )
    assert any(sizes != first for sizes in others)


@pytest.mark.parametrize("name", [name for name in CASES if "Cond" in name])
@pytest.mark.parametrize("dynamic", [False, True])
def test_every_branch_is_taken(name, dynamic):
    offered, taken = set(), set()

    def recording_cond(pred, true_fn, false_fn, operands):
        offered.update([true_fn.__code__, false_fn.__code__])
        taken.add((branch := true_fn if pred else false_fn).__code__)
        return branch(*operands)

    program = program_from_class(CASES[name], get_device("cpu"))
    with patch.object(torch, "cond", recording_cond):
        for number in program.sets_to_check(dynamic):
            program.module(*program.input_sets[number - 1][0])
    assert taken == offered
    assert len(taken) == (4 if "Nest" in name else 2)


def test_tracing_takes_all_but_scans_and_questions_about_a_list():
    failed = {each["name"]: each["error_step"] for each in evaluation("export-tracing", True) if not each["success"]}
    scans = {name: "export" for name in CASES if "Scan" in name}
    assert failed == {"BuildInIsInstance": "run", "BuildInLen": "export", **scans}
