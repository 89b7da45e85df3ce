"""Spread a job's cases over its GPUs. A GPU is named by its position in `job.gpus`; a CPU job has only position 0."""

import math
import os
import zlib
from collections.abc import Sequence

from compilewatch.contract.cpus import share_of_cpus
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.job import Job
from compilewatch.contract.stages import STAGES


def free_gpu(job: Job, case_id: str, in_use: Sequence[int], max_parallel: int) -> int | None:
    """Return the GPU on which a case can start now, or None. `in_use` has the GPU of each running case."""
    count = len(job.gpus) or 1
    # Two GPUs of one model can differ by a few percent, so a case is timed on the same one every night.
    candidates = [zlib.crc32(case_id.encode()) % count] if STAGES[job.stage].timed else range(count)
    least_used = min(candidates, key=in_use.count)
    has_room = len(in_use) < max_parallel and in_use.count(least_used) < math.ceil(max_parallel / count)
    return least_used if has_room else None


def use_gpu(job: Job, position: int) -> None:
    """Restrict this process to one GPU and its share of the CPUs. The device must not be initialized yet."""
    if (access := DEVICES[job.device].gpu) and job.gpus:
        os.environ[access.visible_variable] = job.gpus[position]
        os.sched_setaffinity(0, share_of_cpus(position, len(job.gpus)))
