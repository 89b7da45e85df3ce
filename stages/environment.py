"""The environment stage: record the software and hardware of a run, and warm up the compiler's toolchain."""

import contextlib

from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Environment, Outcome
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import inductor, toolchain
from compilewatch.engine.machine import describe_environment
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.engine.process.phases import phase
from compilewatch.stages.isolation import allocator, placement
from compilewatch.stages.isolation.protocol import CaseCoroutine

COMPILES = False
_TIMEOUT_SECONDS = 900
_WARM_MARKER = "warm"


def is_quick(job: Job) -> bool:
    """Return whether the toolchain is warm. The child would then spend its time on the same imports as its parent."""
    return not get_device(job.device).is_accelerator and (job.toolchain / _WARM_MARKER).exists()


def prepare(job: Job) -> None:
    if is_quick(job):
        with contextlib.suppress(Exception):  # the child compiles too, and reports what is wrong
            toolchain.warm_up_before_fork()


def run_case(case: None, job: Job) -> CaseCoroutine:
    """Check and describe the environment. This stage has no cases, so it is called once, with None."""
    return (yield ProcessSpec(lambda: _check_environment(job), _TIMEOUT_SECONDS)).outcome


def _check_environment(job: Job) -> Outcome:
    device = get_device(job.device)
    if problem := device.unavailable_reason():
        return Outcome(status="error", detail=problem)
    inductor.use_cache(job.toolchain / "inductor")
    with phase("compiling a first small function (is a C++ compiler installed?)", "error"):
        toolchain.probe_cpu()
        toolchain.warm_up(device.torch_device)
    (job.toolchain / _WARM_MARKER).touch()
    in_timed_processes = {
        "threads": placement.thread_count(job),
        "affinity": ",".join(map(str, placement.timing_cpus(job))),
        "allocator": allocator.describe(),
    }
    return Outcome(status="pass", environment=Environment(**describe_environment(device) | in_timed_processes))
