"""The memory that one step needs, counted at torch's allocator, so that the compiler's own is not in it."""

from itertools import accumulate
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

from compilewatch.stages.internals.profiler import cpu_allocations
from compilewatch.stages.step import Step


def peak_mb(step: Step, device: str, *, compiled: bool) -> float:
    """The weights, buffers and inputs, plus the most that the step holds at once."""
    step.clear_gradients()
    state = step.state()
    tensors = [value for role in ("input", "buffer", "parameter") for value in state[role].values()]
    storages = [each.untyped_storage() for each in tensors if getattr(each, "layout", None) == torch.strided]
    resident = sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())
    transient = _on_gpu(step) + (_graph_pools() if compiled else 0) if device == "cuda" else _on_cpu(step)
    return (resident + transient) / 1e6


def write_trace(step: Step, device: str, path: Path) -> None:
    with profile(activities=[ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if device == "cuda" else [])]) as profiler:
        step()
        if device == "cuda":
            torch.cuda.synchronize()
    profiler.export_chrome_trace(str(path))


def _on_cpu(step: Step) -> int:
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        step()
        step.clear_gradients()  # or a later profile would see them freed, and not allocated
    return max(accumulate(cpu_allocations(profiler), initial=0))


def _on_gpu(step: Step) -> int:
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    step()
    torch.cuda.synchronize()
    return torch.cuda.max_memory_allocated() - before


def _graph_pools() -> int:
    """A CUDA graph replays into memory that it keeps, without asking the allocator."""
    return sum(each["total_size"] for each in torch.cuda.memory_snapshot() if tuple(each["segment_pool_id"]) != (0, 0))
