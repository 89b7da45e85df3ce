"""How many cores and how much memory this process really has."""

import contextlib
import math
import os
from pathlib import Path

from compilewatch.contract.job import Job

_PAGE = os.sysconf("SC_PAGE_SIZE")
_BYTES_A_JOB = 8 << 30
_MOST_JOBS = 16
_LEAST_SHARE = 0.25  # so that a timeout does come, whatever the load


def cores() -> list[int]:
    """One CPU of each physical core that we may use, within the container's quota."""
    by_core: dict[object, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        by_core.setdefault(_read(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or cpu, cpu)
    version_1 = f"{_read('/sys/fs/cgroup/cpu/cpu.cfs_quota_us')} {_read('/sys/fs/cgroup/cpu/cpu.cfs_period_us')}"
    quota, _, period = (_read("/sys/fs/cgroup/cpu.max") or version_1).partition(" ")
    allowed = math.ceil(int(quota) / int(period)) if quota.isdigit() and period.isdigit() else None
    return list(by_core.values())[:allowed]


def threads(job: Job) -> int:
    return job.config.threads or len(cores())


def timing_cpus(job: Job) -> list[int]:
    """Where timed work is pinned: one core a thread."""
    return cores()[: threads(job)] if threads(job) <= len(cores()) else sorted(os.sched_getaffinity(0))


def memory_bytes(job: Job) -> int:
    """What the cases in flight may hold together."""
    if job.config.memory_limit_gb:
        return int(job.config.memory_limit_gb * 2**30)
    limits = [_read("/sys/fs/cgroup/memory.max"), _read("/sys/fs/cgroup/memory/memory.limit_in_bytes")]
    return int(0.85 * min([os.sysconf("SC_PHYS_PAGES") * _PAGE, *(int(text) for text in limits if text.isdigit())]))


def jobs(job: Job) -> int:
    """Cases in flight at once. On a GPU one, because they would share its memory."""
    fitting = min(len(cores()), memory_bytes(job) // _BYTES_A_JOB, _MOST_JOBS)
    return job.config.jobs or (1 if job.device == "cuda" else max(1, fitting))


def share_of_a_cpu() -> float:
    """How much of a CPU a thread gets just now. Less than 1 when more threads want one than the machine has."""
    runnable = int(_read("/proc/loadavg").split()[3].partition("/")[0]) - 1  # less the one that asks
    return max(_LEAST_SHARE, min(1, (os.cpu_count() or 1) / max(1, runnable)))


def thread_times() -> tuple[int, int]:
    """The nanoseconds for which this thread has run, and has waited for a CPU. Zeros where the kernel does not say."""
    running, waiting, *_ = map(int, (_read("/proc/thread-self/schedstat") or "0 0").split())
    return running, waiting


def resident_bytes(pid: int) -> int:
    """Without pages that files back, which the kernel can drop."""
    sizes = _read(f"/proc/{pid}/statm").split()
    return (int(sizes[1]) - int(sizes[2])) * _PAGE if sizes else 0


def kernel_oom_kills() -> int:
    return int(_read("/proc/vmstat").partition("oom_kill ")[2].partition("\n")[0] or 0)


def _read(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path(path).read_text().strip()
    return ""
