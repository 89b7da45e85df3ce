"""The code that runs in a forked child: set the process up, call the requested function, and send its outcome."""

import contextlib
import ctypes
import faulthandler
import gc
import os
import resource
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from compilewatch.contract import limits
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.internals import inductor
from compilewatch.engine.process import phases
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.stages.isolation import allocator, placement

_PR_SET_PDEATHSIG = 1  # prctl(2): choose the signal that a process gets when its parent dies


def run_child(
    spec: ProcessSpec, job: Job, gpu: int, locked: list[int], folder: Path, message_pipe: int, output_pipe: int
) -> NoReturn:
    """Run the spec's function and exit. Whatever the function does, this never returns into the parent's code."""
    try:
        _detach_from_parent(message_pipe, output_pipe)
        outcome = _call_function(spec, job, gpu, locked, folder)
        sys.stdout.flush()
        sys.stderr.flush()
        phases.send_to_parent("outcome", _serialize(outcome))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _serialize(outcome: Outcome) -> str:
    """Return the outcome as JSON. If that is too large, keep only the status and a short detail."""
    if (size := len((record := outcome.model_dump_json()).encode())) <= limits.RECORD_BYTES:
        return record
    cause = f"its record of {size >> 20} MB was left out, since the limit is {limits.RECORD_BYTES >> 20} MB"
    detail = f"{phases.shorten_detail(outcome.detail)}; {cause}" if outcome.detail else cause
    status = "inconclusive" if outcome.status == "pass" else outcome.status
    return Outcome(status=status, detail=detail).model_dump_json()


def _detach_from_parent(message_pipe: int, output_pipe: int) -> None:
    """Take a process group and standard streams of our own, but die when the parent does."""
    os.setsid()
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output_pipe, 1)
    os.dup2(output_pipe, 2)
    sys.stdin = Path(os.devnull).open()  # noqa: SIM115
    sys.stdout, sys.stderr = (os.fdopen(fd, "w", 1, "utf-8", "backslashreplace", closefd=False) for fd in (1, 2))
    phases.connect_to_parent(message_pipe)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)  # after a timeout, the parent sends this to get a stack trace
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")  # if memory runs out, the kernel kills this process first


def _call_function(spec: ProcessSpec, job: Job, gpu: int, locked: list[int], folder: Path) -> Outcome:
    placement.use_gpu(job, gpu)
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    tempfile.tempdir = os.environ["TMPDIR"] = str(folder / "tmp")
    inductor.use_cache(folder / spec.cache)
    sys.path[:] = [*map(str, job.priority_paths), *sys.path, *map(str, job.import_paths)]
    gc.freeze()
    gc.enable()
    placement.set_threads(job)
    allocator.keep_freed_memory()
    if job.is_precise_round:
        allocator.shift_heap()
    with contextlib.ExitStack() as locks:
        for position in locked:
            locks.enter_context(placement.sharing_device(job, position))
        return outcome_of(spec.function)


def outcome_of(function: Callable[[], Outcome | None]) -> Outcome:
    """Return the function's outcome, or one that describes the exception that it raised."""
    try:
        return function() or Outcome(status="pass")
    except phases.Aborted as failure:
        if failure.__cause__:
            traceback.print_exception(failure.__cause__)
        return Outcome(status=failure.status, detail=str(failure))
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        if phases.is_out_of_memory(error):
            return Outcome(status="oom", detail=phases.describe_error(error))
        return Outcome(status="inconclusive", detail=f"compilewatch itself failed: {phases.describe_error(error)}")
