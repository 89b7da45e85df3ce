"""What else the machine was doing while we timed."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

_MOST_LOAD = 0.10
_MOST_STEAL = 0.05
_TICK = 1 / os.sysconf("SC_CLK_TCK")
# NVML's bits. Idling and the power cap are normal, so they are not here.
_THROTTLES = {0x08: "hardware slowdown", 0x20: "software thermal", 0x40: "hardware thermal", 0x80: "power brake"}


def pin(cpus: list[int]) -> None:
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # it may have ended, or the sandbox may forbid it
            os.sched_setaffinity(int(thread.name), cpus)


class Watch:
    """Adds up over the spells in which it is `on`."""

    def __init__(self, cpus: list[int], device: str) -> None:
        self._cpus, self._device = cpus, device
        self._spells = 0
        self._others = self._stolen = self.seconds = 0.0

    @contextlib.contextmanager
    def on(self) -> Iterator[None]:
        before, own_before, start = _cpu_seconds(self._cpus), _own_seconds(), time.perf_counter()
        yield
        busy, stolen = (after - earlier for after, earlier in zip(_cpu_seconds(self._cpus), before, strict=True))
        self._others += busy - (_own_seconds() - own_before)
        self._stolen += stolen
        self.seconds += time.perf_counter() - start
        self._spells += 1

    def seen(self) -> dict[str, Any]:
        """The fields of `Samples` that describe conditions."""
        capacity = self.seconds * len(self._cpus)
        # The kernel counts in ticks, so each CPU can be out by one in each spell.
        doubt = len(self._cpus) * _TICK * self._spells**0.5
        seen: dict[str, Any] = {"load": max(0, self._others - doubt) / capacity, "steal": self._stolen / capacity}
        if self._device == "cuda":
            seen |= _gpu()
        causes = [
            seen["load"] > _MOST_LOAD and f"other processes took {seen['load']:.0%} of the cores",
            seen["steal"] > _MOST_STEAL and f"the hypervisor took {seen['steal']:.0%} of the cores",
            seen.get("gpu_throttle") and f"the GPU was throttled: {seen['gpu_throttle']}",
        ]
        return {**seen, "disturbed": "; ".join(cause for cause in causes if cause) or None}


def _own_seconds() -> float:
    return sum(os.times()[:4])


def _cpu_seconds(cpus: list[int]) -> tuple[float, float]:
    """Busy and stolen."""
    lines = {line.split()[0]: line.split()[1:] for line in Path("/proc/stat").read_text().splitlines()}
    ticks = [[int(count) for count in lines[f"cpu{cpu}"]] for cpu in cpus if f"cpu{cpu}" in lines]
    return sum(sum(each[:3]) for each in ticks) * _TICK, sum(each[7] for each in ticks) * _TICK


def _gpu() -> dict[str, Any]:
    uuid = torch.cuda.get_device_properties(torch.cuda.current_device()).uuid
    query = ["--query-gpu=clocks.sm,clocks_throttle_reasons.active", "--format=csv,noheader,nounits"]
    try:
        answer = subprocess.run(["nvidia-smi", f"--id=GPU-{uuid}", *query], capture_output=True, text=True, timeout=30)
        clock, reasons = answer.stdout.split(",")
        throttles = [name for bit, name in _THROTTLES.items() if int(reasons, 16) & bit]
        return {"gpu_clock_mhz": float(clock), "gpu_throttle": ", ".join(throttles) or None}
    except (OSError, subprocess.SubprocessError, ValueError):
        return {}
