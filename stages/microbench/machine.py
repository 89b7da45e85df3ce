"""What a kernel's rate is held against: the device's cache, and how fast it copies memory."""

from functools import partial
from pathlib import Path

import torch

from compilewatch.contract.job import Job
from compilewatch.stages.isolation import limits, turns
from compilewatch.stages.performance import conditions
from compilewatch.stages.performance.pairs import sample_ms

_LEAST_BYTES = 128 << 20
_MOST_BYTES = 1 << 30
_COPIES = 10


def cache_bytes(job: Job) -> int | None:
    """The last level, summed over the caches that the timed cores use."""
    if job.device == "cuda":
        return int(torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size)
    caches = {}
    try:
        for cpu in limits.timing_cpus(job):
            last = max(Path(f"/sys/devices/system/cpu/cpu{cpu}/cache").glob("index*"))
            caches[(last / "shared_cpu_list").read_text()] = int((last / "size").read_text().strip("K\n")) << 10
    except (OSError, ValueError):  # some sandboxes and processors do not tell
        return None
    return sum(caches.values())


def copy_gb_per_s(job: Job) -> float:
    """Bytes read plus bytes written by the fastest of a few copies, each far larger than the cache. Once a run."""
    known = job.scratch / f"copy-bandwidth-{job.device}"
    if not known.exists():
        with turns.alone():
            if not known.exists():
                (draft := known.with_suffix(".draft")).write_text(str(_measure_copy(job)))
                draft.replace(known)
    return float(known.read_text())


def _measure_copy(job: Job) -> float:
    size = _MOST_BYTES if job.device == "cuda" else min(max(4 * (cache_bytes(job) or 0), _LEAST_BYTES), _MOST_BYTES)
    conditions.pin(limits.timing_cpus(job))
    source, target = (torch.ones(size // 4, dtype=torch.float32, device=job.device) for _ in range(2))
    return 2 * size / 1e6 / min(sample_ms(partial(target.copy_, source), 1, job.device) for _ in range(_COPIES))
