"""Measure what else the machine was doing during timing."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compilewatch.engine.devices import Device

# Samples count as disturbed if other processes, or the hypervisor, took more than this fraction of our cores.
_MAX_LOAD = 0.10
_MAX_STEAL = 0.05
_TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")


def pin_threads(cpus: list[int]) -> None:
    """Restrict every thread of this process to these CPUs."""
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # the thread may have ended, or the sandbox may forbid it
            os.sched_setaffinity(int(thread.name), cpus)


class LoadMonitor:
    """Adds up the CPU time that others took, over all the periods spent in `monitoring()`."""

    def __init__(self, cpus: list[int], device: Device) -> None:
        self._cpus, self._device = cpus, device
        self._periods = 0
        self._others_seconds = self._stolen_seconds = self.seconds = 0.0

    @contextlib.contextmanager
    def monitoring(self) -> Iterator[None]:
        before, start = self._cpu_seconds(), time.perf_counter()
        yield
        busy, stolen, own = (now - then for now, then in zip(self._cpu_seconds(), before, strict=True))
        self._others_seconds += busy - own
        self._stolen_seconds += stolen
        self.seconds += time.perf_counter() - start
        self._periods += 1

    def conditions(self) -> dict[str, Any]:
        """Return the fields of `Samples` that describe the machine's state."""
        capacity = self.seconds * len(self._cpus)
        # The kernel counts in ticks, so each CPU can be off by one tick in each period.
        uncertainty = len(self._cpus) * _TICK_SECONDS * self._periods**0.5
        load, steal = max(0, self._others_seconds - uncertainty) / capacity, self._stolen_seconds / capacity
        clock = self._device.clock_state()
        causes: list[Any] = [
            load > _MAX_LOAD and f"other processes took {load:.0%} of the cores",
            steal > _MAX_STEAL and f"the hypervisor took {steal:.0%} of the cores",
            clock.get("gpu_throttle") and f"the GPU was throttled: {clock['gpu_throttle']}",
        ]
        return {"load": load, "steal": steal, **clock, "disturbed": "; ".join(filter(None, causes)) or None}

    def _cpu_seconds(self) -> tuple[float, float, float]:
        """Return how long our CPUs have been busy, how long the hypervisor took them, and our own CPU time."""
        lines = {line.split()[0]: line.split()[1:] for line in Path("/proc/stat").read_text().splitlines()}
        # The columns are user, nice, system, idle, iowait, irq, softirq and steal.
        ticks = [[int(count) for count in lines[f"cpu{cpu}"]] for cpu in self._cpus if f"cpu{cpu}" in lines]
        busy, stolen = sum(sum(each[:3]) for each in ticks), sum(each[7] for each in ticks)
        return busy * _TICK_SECONDS, stolen * _TICK_SECONDS, sum(os.times()[:4])
