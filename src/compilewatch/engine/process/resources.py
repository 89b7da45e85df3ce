"""Ask the system how many cores and how much memory this process may use, and how much it is using."""

import contextlib
import math
import os
import subprocess
from pathlib import Path

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_MIN_CPU_FRACTION = 0.25  # so that a timeout does come, whatever the load


def physical_cores() -> list[int]:
    """Return one logical CPU of each physical core that we may use, within the container's quota."""
    by_core: dict[object, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        by_core.setdefault(_read(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or cpu, cpu)
    cgroup_v1 = f"{_read('/sys/fs/cgroup/cpu/cpu.cfs_quota_us')} {_read('/sys/fs/cgroup/cpu/cpu.cfs_period_us')}"
    quota, _, period = (_read("/sys/fs/cgroup/cpu.max") or cgroup_v1).partition(" ")
    allowed = math.ceil(int(quota) / int(period)) if quota.isdigit() and period.isdigit() else None
    return list(by_core.values())[:allowed]


def total_memory_bytes() -> int:
    """Return the machine's memory, or the container's limit if that is lower."""
    cgroup = [_read("/sys/fs/cgroup/memory.max"), _read("/sys/fs/cgroup/memory/memory.limit_in_bytes")]
    return min([os.sysconf("SC_PHYS_PAGES") * _PAGE_BYTES, *(int(text) for text in cgroup if text.isdigit())])


def available_cpu_fraction() -> float:
    """Return the fraction of a CPU that a thread gets right now. It is below 1 if there are more threads than CPUs."""
    runnable = int(_read("/proc/loadavg").split()[3].partition("/")[0]) - 1  # not counting this thread
    return max(_MIN_CPU_FRACTION, min(1, (os.cpu_count() or 1) / max(1, runnable)))


def thread_times() -> tuple[int, int]:
    """Return the nanoseconds that this thread has run, and has waited for a CPU. Zeros if the kernel does not say."""
    running, waiting, *_ = map(int, (_read("/proc/thread-self/schedstat") or "0 0").split())
    return running, waiting


def resident_bytes(pid: int) -> int:
    """Return a process's resident memory, without file-backed pages, which the kernel can drop."""
    pages = _read(f"/proc/{pid}/statm").split()
    return (int(pages[1]) - int(pages[2])) * _PAGE_BYTES if pages else 0


def oom_kill_count() -> int:
    """Return how many processes the kernel has killed for lack of memory since it started."""
    return int(_read("/proc/vmstat").partition("oom_kill ")[2].partition("\n")[0] or 0)


def first_output_line(*command: str) -> str | None:
    """Run a command that reports on the system, and return the first line that it prints, or None if it fails."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout.partition("\n")[0]
    return None


def _read(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path(path).read_text().strip()
    return ""
