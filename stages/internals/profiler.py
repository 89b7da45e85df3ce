"""The allocations that the profiler saw."""

from typing import Any

import torch


def cpu_allocations(profile: torch.profiler.profile) -> list[int]:
    """Bytes taken (positive) and given back (negative), in order. `events()` would fold them into the operators."""
    events: list[Any] = profile.profiler.kineto_results.events()  # type: ignore[union-attr]
    memory = [event for event in events if event.name() == "[memory]" and event.device_type().name == "CPU"]
    return [event.nbytes() for event in sorted(memory, key=lambda event: event.start_ns())]
