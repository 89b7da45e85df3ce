"""Run a job's cases through its stage.

A stage is a module with `run_case(case, job)`, in one of two forms:

- A plain function that returns an `Outcome`. It is called in a child process, with the case's timeout.
- A generator (see `CaseCoroutine`), for a case that needs several child processes.

A stage may also define:

- `run_round(case, job, kind)`, a generator that times one round for `compare`. A timed stage must have it.
- `prepare(job)`, for work that every child process would otherwise repeat.
- `COMPILES = False`, if it never compiles a model. The compiler is then not warmed up first.
- `is_quick(job)`, if it has no cases. Where that is true, its one child is forked after the imports and not before.
"""

import contextlib
import gc
import importlib
import inspect
import os
import pkgutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import ModuleType

from compilewatch.contract.case import Case
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.experiments import RoundRequest
from compilewatch.contract.job import Job
from compilewatch.contract.stages import STAGES
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.stages.isolation import placement
from compilewatch.stages.isolation.protocol import CaseCoroutine


def run_job(job: Job, *, preloads: bool = True) -> None:
    """Run the job's stage, and append one result per case to `job.output`."""
    for folder in (job.artifacts, job.scratch, job.toolchain, job.locks, job.output.parent):
        folder.mkdir(parents=True, exist_ok=True)
    # Inductor reads TMPDIR when it is imported, to choose the folder for its precompiled headers.
    tempfile.tempdir = os.environ["TMPDIR"] = str(job.toolchain)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(job.toolchain / "inductor")
    # So that asking whether there is a GPU does not initialize CUDA, which forked children could then not use.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    os.environ.update(DEVICES[job.device].variables)

    gc.disable()  # imports make millions of objects, and almost no garbage
    with placement.sharing_device(job):
        stage = importlib.import_module(f"compilewatch.stages.{job.stage.replace('-', '_')}")
        # These import torch, so they come last.
        from compilewatch.stages.isolation import forking
        from compilewatch.stages.isolation.supervisor import Supervisor

    has_cases = STAGES[job.stage].cases is not None
    preloads_first = has_cases or (hasattr(stage, "is_quick") and stage.is_quick(job))
    if preloads and preloads_first:
        _preload(stage, job)
    if preloads and not forking.forks_can_use_device(job):
        forking.run_in_new_interpreter(job)
    elif not has_cases:
        # Its one child mostly waits for the C++ compiler. Use that time to import what the next stages need.
        meanwhile = partial(_preload, stage, job) if preloads and not preloads_first else None
        Supervisor(job).run({job.stage: partial(stage.run_case, None, job)}, meanwhile)
    elif job.round_requests:
        cases = {case.id: case for case in job.cases}
        for request in _read_round_requests(job.round_requests):
            case, asked = cases[request.case_id], job.model_copy(update={"program_run": request.program_run})
            Supervisor(job).run({case.id: partial(stage.run_round, case, asked, request.kind)})
    else:
        Supervisor(job).run({case.id: partial(_run_case, stage, case, job) for case in job.cases})


def _run_case(stage: ModuleType, case: Case, job: Job) -> CaseCoroutine:
    if inspect.isgeneratorfunction(stage.run_case):
        return (yield from stage.run_case(case, job))  # type: ignore[no-any-return]
    return (yield ProcessSpec(partial(stage.run_case, case, job), case.timeout)).outcome


def _read_round_requests(pipe: Path) -> Iterator[RoundRequest]:
    """Yield requests until the host closes the pipe. A blocking open would hang if the host had already exited."""
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as lines:
        os.set_blocking(lines.fileno(), True)
        yield from map(RoundRequest.model_validate_json, lines)


def _preload(stage: ModuleType, job: Job) -> None:
    """Import the models' libraries and warm up the compiler, so that every forked child inherits them."""
    from compilewatch.engine import devices
    from compilewatch.engine.internals import operator_samples, toolchain
    from compilewatch.stages import sources as models

    with placement.sharing_device(job):
        for name in models.libraries_to_preload(job.cases):
            with contextlib.suppress(Exception):  # a case that needs a broken library reports the error itself
                pkgutil.resolve_name(name)
        if any(case.source.kind in ("operator", "operators") for case in job.cases):
            with contextlib.suppress(Exception):
                operator_samples.operator_infos()
        toolchain.preload_compiler()
        # A program is a process of its own, so it would not inherit a warm-up.
        compiles = getattr(stage, "COMPILES", True) and not job.runs_programs
        if compiles and not devices.get_device(job.device).is_accelerator:
            toolchain.warm_up_before_fork()
        if hasattr(stage, "prepare"):
            stage.prepare(job)
    gc.freeze()  # otherwise each child's garbage collector would write to the parent's pages, and so copy them
    gc.enable()
