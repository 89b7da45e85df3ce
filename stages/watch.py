"""The watch stage: run one of the user's programs, and report on its compiled calls. engine/watch/ observes them."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.experiments import RoundKind
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.programs import ProgramSettings
from compilewatch.engine.process import device_lock
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.stages.isolation.protocol import CaseCoroutine, case_folder
from compilewatch.watching.launch import run_program
from compilewatch.watching.outcome import log_folder, read_outcome

COMPILES = False  # the program is a process of its own, so it would not inherit a warm-up
_CACHE = "cache"


def run_case(case: Case, job: Job) -> CaseCoroutine:
    """Read the logs in the parent, so that what was seen is kept even if the child is killed."""
    folder = log_folder(job.artifacts, case.id)
    shutil.rmtree(folder, ignore_errors=True)  # a retry or a further round starts afresh
    result = yield ProcessSpec(partial(_run, case, job, folder), case.timeout, _CACHE)
    return read_outcome(folder, job.stored_path(folder), None if result.outcome.status == "pass" else result.outcome)


def run_round(case: Case, job: Job, kind: RoundKind) -> CaseCoroutine:
    """Run the program once more for a comparison. Unless the round is cold, it finds its compiled code in the cache."""
    if kind == "cold":
        shutil.rmtree(case_folder(case.id, job) / _CACHE, ignore_errors=True)
    return (yield from run_case(case, job))


def _run(case: Case, job: Job, folder: Path) -> Outcome:
    environment = dict(os.environ, TMPDIR=str(job.toolchain))  # Inductor keeps its precompiled headers there
    for name in ("PYTHONSAFEPATH", "PYTORCH_NVML_BASED_CUDA_CHECK"):  # these are the stage's own
        environment.pop(name, None)
    # The first entry is the stages' code. The program's own `paths` take its place.
    inherited = environment.get("PYTHONPATH", "").split(os.pathsep)[1:]
    paths = [*job.priority_paths, *inherited, *job.config.paths]
    environment["PYTHONPATH"] = os.pathsep.join(map(str, paths))
    if job.streams:
        for number, name in enumerate(("stdin", "stdout", "stderr")):
            os.dup2(os.open(job.streams / name, os.O_WRONLY if number else os.O_RDONLY), number)
    with device_lock.exclusive():  # its times go into the history
        program, package = ProgramSettings.of(case), Path(__file__).parents[1]
        run_program(program, job.config.watch, folder, package, environment, Path(sys.executable))
    return Outcome(status="pass")
