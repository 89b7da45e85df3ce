"""The devices. Each is declared in contract/devices.py, and implemented here by a `Device` subclass of that name."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch.profiler import ProfilerActivity

from compilewatch.contract.devices import DEVICES
from compilewatch.engine.lookup import find_class
from compilewatch.engine.tensors import Function, tensors_in
from compilewatch.engine.variant import Variant


@dataclass(frozen=True)
class Device(ABC):
    """Everything that differs from one kind of device to another. The defaults suit a CPU."""

    name: str  # as declared in contract/devices.py
    torch_device = "cpu"  # what `tensor.to` is given
    # An accelerator cannot be used before a fork, and its first calls are slow even when everything is compiled.
    is_accelerator = False
    profiler_activities: ClassVar[tuple[ProfilerActivity, ...]] = (ProfilerActivity.CPU,)

    @abstractmethod
    def synchronize(self) -> None:
        """Wait until all queued work is done."""

    @abstractmethod
    def timer(self, function: Function, calls: int) -> float:
        """Call the function so many times, and return the milliseconds per call."""

    @abstractmethod
    def peak_memory(self, function: Function, *, is_compiled: bool) -> int:
        """Call the function, and return the most bytes that it held at once, as torch's allocator counts them."""

    @abstractmethod
    def rng_state(self) -> object:
        """Return a value that changes whenever torch draws a random number."""

    @abstractmethod
    def cache_bytes(self, cpus: list[int]) -> int | None:
        """Return the size of the last-level cache, for work that is pinned to these CPUs. None if it is unknown."""

    def describe(self) -> dict[str, Any]:
        """Return the `gpu` and `driver` fields of `Environment`."""
        return {"gpu": None, "driver": None}

    def unavailable_reason(self) -> str | None:
        """Return a message for the user if torch cannot use this device."""
        return None

    def cpp_wrapper_problem(self) -> str | None:
        """Return a message for the user if this machine cannot build C++ that launches this device's kernels."""
        return None

    def autocast_dtype(self) -> torch.dtype:
        return torch.bfloat16

    def mark_step(self) -> None:  # noqa: B027
        """Tell compiled code that a new step begins, so that it may reuse the memory of the last step's outputs."""

    def uses_cuda_graphs(self, variant: Variant) -> bool:
        return DEVICES[self.name].has_cuda_graphs and variant.asks_for_cuda_graphs

    def reduced_precision(self, operator: str, result: torch.Tensor) -> float | None:
        """Return the operator's relative rounding error, if it computes with fewer bits than its result's dtype."""
        return None

    def clock_state(self) -> dict[str, Any]:
        """Return the `gpu_clock_mhz` and `gpu_throttle` fields of `Samples`, where they are known."""
        return {}

    def profile(self, function: Function) -> torch.profiler.profile:
        """Call the function under torch's profiler, and return the profile."""
        with torch.profiler.profile(activities=self.profiler_activities) as profiler:
            function()
            self.synchronize()
        return profiler  # type: ignore[no-any-return]


def get_device(name: str) -> Device:
    """Return the device with a declared name. This does not initialize it, so it is safe before a fork."""
    return find_class(__name__, name)(name)  # type: ignore[no-any-return]


def device_of(values: object) -> Device:
    """Return the GPU if a tensor in this nested structure is on one, and else the CPU."""
    return get_device("cuda" if any(each.is_cuda for each in tensors_in(values)) else "cpu")
