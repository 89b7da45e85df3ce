"""The CPU."""

import time
from itertools import accumulate
from pathlib import Path

import torch

from compilewatch.engine.devices import Device
from compilewatch.engine.internals.profiler import cpu_allocations
from compilewatch.engine.tensors import Function


class Cpu(Device):
    def synchronize(self) -> None:
        """Do nothing: a CPU operator has finished when it returns."""

    def timer(self, function: Function, calls: int) -> float:
        start = time.perf_counter_ns()
        for _ in range(calls):
            function()
        return (time.perf_counter_ns() - start) / 1e6 / calls

    def peak_memory(self, function: Function, *, is_compiled: bool) -> int:
        return max(accumulate(cpu_allocations(function), initial=0))

    def rng_state(self) -> object:
        return torch.get_rng_state().tolist()

    def cache_bytes(self, cpus: list[int]) -> int | None:
        sizes = {}  # by the list of CPUs that share the cache, so that each cache counts once
        try:
            for cpu in cpus:
                last = max(Path(f"/sys/devices/system/cpu/cpu{cpu}/cache").glob("index*"))
                sizes[(last / "shared_cpu_list").read_text()] = int((last / "size").read_text().strip("K\n")) << 10
        except (OSError, ValueError):  # some sandboxes and processors do not report it
            return None
        return sum(sizes.values())
