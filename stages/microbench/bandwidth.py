"""Measure how fast the device copies memory. A kernel's bandwidth is reported as a fraction of that."""

import os
from functools import partial

import torch

from compilewatch.contract.job import Job
from compilewatch.engine.devices import get_device
from compilewatch.engine.measuring.timing.conditions import pin_threads
from compilewatch.engine.process import device_lock
from compilewatch.stages.isolation import placement

_MIN_BYTES = 128 << 20
_MAX_BYTES = 1 << 30
_COPIES = 10


def copy_gb_per_s(job: Job) -> float:
    """Return the bandwidth of a plain copy, counting bytes read and bytes written. It is measured once per run."""
    saved = job.scratch / f"copy-bandwidth-{job.device}"
    if not saved.exists():
        with device_lock.exclusive():
            if not saved.exists():  # another case may have measured it while we waited
                (draft := saved.with_suffix(f".{os.getpid()}")).write_text(str(_measure_copy(job)))
                draft.replace(saved)
    return float(saved.read_text())


def _measure_copy(job: Job) -> float:
    """Time a few copies, each far larger than the cache, and use the fastest."""
    device, cpus = get_device(job.device), placement.timing_cpus(job)
    beyond_cache = min(max(4 * (device.cache_bytes(cpus) or 0), _MIN_BYTES), _MAX_BYTES)
    size = _MAX_BYTES if device.is_accelerator else beyond_cache
    pin_threads(cpus)
    source, target = (torch.ones(size // 4, dtype=torch.float32, device=device.torch_device) for _ in range(2))
    return 2 * size / 1e6 / min(device.timer(partial(target.copy_, source), 1) for _ in range(_COPIES))
