"""Run one of the user's programs from a stage, with the watcher inside it."""

import os
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.program_runs import RunOptions
from compilewatch.contract.programs import ProgramSettings
from compilewatch.engine.process import device_lock
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.engine.watch.process_log import Event
from compilewatch.stages.isolation.protocol import CaseCoroutine, case_folder
from compilewatch.watching.launch import run_program, with_plain_python
from compilewatch.watching.outcome import log_folder, read_events, read_outcome

CACHE = "cache"


def run_watched(
    case: Case, job: Job, folder: Path, options: RunOptions, cache: str = CACHE, max_seconds: float | None = None
) -> CaseCoroutine:
    """Run the program once, with its logs in `folder`. They are read in the parent, so they outlast a killed child."""
    shutil.rmtree(folder, ignore_errors=True)  # a retry or a further round starts afresh
    program = ProgramSettings.of(case)
    program = program.model_copy(update={"max_seconds": max_seconds}) if max_seconds else program
    options = replace(options, is_eager=True) if job.is_eager else options
    _start_cache(case_folder(case.id, job) / cache, job)
    result = yield ProcessSpec(partial(_run, program, bool(case.spec), job, folder, options), case.timeout, cache)
    stored = job.stored_path(folder) if folder.is_relative_to(job.artifacts) else str(folder)
    outcome = read_outcome(folder, stored, None if result.outcome.status == "pass" else result.outcome)
    return _with_its_own_torch(outcome, folder, job)


def watched_before(case: Case, job: Job) -> tuple[Outcome, list[Event]]:
    """Return what the watch stage of this run has seen of the program."""
    folder = log_folder(job.artifacts, case.id)
    return read_outcome(folder, job.stored_path(folder)), read_events(folder)


def empty_cache(case: Case, job: Job, cache: str = CACHE) -> None:
    shutil.rmtree(case_folder(case.id, job) / cache, ignore_errors=True)


def _start_cache(cache: Path, job: Job) -> None:
    """Give an empty cache the results of Inductor's probes of the machine, so that compile times leave those out."""
    if not cache.exists() and (probes := job.toolchain / "inductor").exists():
        shutil.copytree(probes, cache, ignore=shutil.ignore_patterns("locks", "fxgraph", "aotautograd"))


def _run(program: ProgramSettings, is_in_config: bool, job: Job, folder: Path, options: RunOptions) -> Outcome:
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
    python = Path(sys.executable) if is_in_config or job.has_chosen_environment else None
    program = with_plain_python(program) if python and not is_in_config else program
    with device_lock.exclusive():  # its times go into the history
        run_program(program, job.config.watch, folder, Path(__file__).parents[2], environment, python, options)
    return Outcome(status="pass")


def _with_its_own_torch(outcome: Outcome, folder: Path, job: Job) -> Outcome:
    """Say so if the program has found another torch than the one that the run is stored with."""
    used = {each["torch_version"] for each in read_events(folder) if each["kind"] == "environment"}
    if not (others := used - {str(torch.__version__)}):
        return outcome
    note = f"it ran with its own torch {min(others)}, and not with {torch.__version__}"
    is_wrong_torch = outcome.status == "pass" and bool(job.config.torch)
    detail = f"{outcome.detail}. Also, {note}" if outcome.detail else note
    return outcome.model_copy(update={"status": "inconclusive" if is_wrong_torch else outcome.status, "detail": detail})
