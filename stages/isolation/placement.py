"""Share the GPUs, cores and memory among a job's cases.

A GPU is named by its position in `job.gpus`. A CPU job has only position 0.
"""

import math
import os
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager

from compilewatch.contract.cpus import share_of_cpus
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.job import Job
from compilewatch.contract.stages import STAGES
from compilewatch.engine.process import device_lock, threads
from compilewatch.engine.process.resources import physical_cores, total_memory_bytes

_USABLE_MEMORY_FRACTION = 0.85
_BYTES_PER_CASE = 8 << 30
_MAX_PARALLEL_CASES = 16


def free_gpu(job: Job, case_id: str, in_use: Sequence[int], max_parallel: int) -> int | None:
    """Return the GPU on which a case can start now, or None. `in_use` has the GPU of each running case."""
    count = len(job.gpus) or 1
    # Two GPUs of one model can differ by a few percent, so a case is timed on the same one every night.
    candidates = [zlib.crc32(case_id.encode()) % count] if STAGES[job.stage].timed else range(count)
    least_used = min(candidates, key=in_use.count)
    has_room = len(in_use) < max_parallel and in_use.count(least_used) < math.ceil(max_parallel / count)
    return least_used if has_room else None


def gpus_of_case(job: Job, position: int) -> list[int]:
    """Return the GPUs that a case placed on this one uses. A program gets all, since it may start its own ranks."""
    if job.runs_programs and job.gpus:
        return list(range(len(job.gpus)))
    return [position]


def use_gpu(job: Job, position: int) -> None:
    """Restrict this process to its case's GPUs and their share of the CPUs. The device must not be initialized yet."""
    if (access := DEVICES[job.device].gpu) and job.gpus:
        positions = gpus_of_case(job, position)
        os.environ[access.visible_variable] = ",".join(job.gpus[each] for each in positions)
        os.sched_setaffinity(0, {cpu for each in positions for cpu in share_of_cpus(each, len(job.gpus))})


def sharing_device(job: Job, position: int = 0) -> AbstractContextManager[None]:
    """Return a context that holds the device's lock together with others. Each GPU has its own lock."""
    return device_lock.shared(job.locks, job.gpus[position].replace("/", "-") if job.gpus else job.device)


def set_threads(job: Job) -> None:
    threads.configure(thread_count(job), parallel_cases(job))


def thread_count(job: Job) -> int:
    return job.config.threads or len(physical_cores())


def timing_cpus(job: Job) -> list[int]:
    """Return the CPUs that timed work is pinned to: one physical core per thread, if there are enough."""
    cores, threads = physical_cores(), thread_count(job)
    return cores[:threads] if threads <= len(cores) else sorted(os.sched_getaffinity(0))


def memory_limit_bytes(job: Job) -> int:
    """Return how much memory the running cases may hold together."""
    if job.config.memory_limit_gb:
        return int(job.config.memory_limit_gb * 2**30)
    return int(_USABLE_MEMORY_FRACTION * total_memory_bytes())


def parallel_cases(job: Job) -> int:
    """Return how many cases run at once. The default is one per GPU, because more would share its memory."""
    fitting = min(len(physical_cores()), memory_limit_bytes(job) // _BYTES_PER_CASE, _MAX_PARALLEL_CASES)
    return job.config.jobs or max(1, min(fitting, len(job.gpus)) if DEVICES[job.device].gpu else fitting)
