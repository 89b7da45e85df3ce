"""The numbers of `compare --base eager -- COMMAND` on a GPU. The command itself needs Prefect, which a kit lacks."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import compilewatch
from compilewatch.contract.programs import ProgramSettings, WatchSettings
from compilewatch.experiments.programs.numbers import TRACED, NumbersComparison, TracedRun
from compilewatch.watching.launch import run_program
from compilewatch.watching.outcome import read_outcome

pytestmark = [pytest.mark.slow, pytest.mark.cuda, pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="no GPU")]

DEVICE = "cuda"
TRAIN = Path(__file__).parents[1] / "gpu_check" / "programs" / "train.py"


def compare(features, folder):
    program = ProgramSettings(command=[sys.executable, str(TRAIN), DEVICE, *features], folder=folder)

    def run(side, options, purpose):
        logs = folder / f"logs-{len(list(folder.glob('logs-*')))}"
        options = replace(options, is_eager=True) if side == "base" else options
        run_program(program, WatchSettings(), logs, Path(compilewatch.__file__).parent, os.environ, None, options)
        outcome = read_outcome(logs, str(logs))
        print(f"The {side}, {purpose}: {outcome.model_dump_json()}", flush=True)  # for the log of a failure
        return TracedRun.read(outcome, logs)

    base, head = (run(side, TRACED, "at first") for side in ("base", "head"))
    return NumbersComparison("train", base, head, run, is_against_eager=True).result()


def test_a_right_program_agrees(tmp_path):
    numbers = compare(["reduce-overhead", "triton"], tmp_path)
    assert (numbers.is_decided, numbers.divergences) == (True, []), numbers


def test_a_wrong_gradient_is_found_in_the_first_step(tmp_path):
    numbers = compare(["wrong-gradient"], tmp_path)
    assert [each.step for each in numbers.divergences] == [1], numbers
