"""Inductor's caches, settings, timers and generated code."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo import utils as dynamo_utils
from torch._inductor import async_compile, codecache, config
from torch._inductor.graph import GraphLowering

_RUN_TIME_METRICS = ("runtime_triton_autotune_time_us", "runtime_cudagraphify_time_us")


def use_cache(folder: Path) -> None:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    os.environ["TRITON_CACHE_DIR"] = str(folder / "triton")


def cache_folder() -> str:
    return os.environ["TORCHINDUCTOR_CACHE_DIR"]


def enable_freezing() -> None:
    """Set the global setting. Dynamo reads it before any option of torch.compile applies."""
    config.freezing = True


def eager_random_numbers() -> contextlib.AbstractContextManager[Any]:
    """Return a context in which Inductor compiles code that draws the same random numbers as eager."""
    return config.patch(fallback_random=True)  # type: ignore[no-any-return]


def save_package(program: torch.export.ExportedProgram, path: Path, options: dict[str, Any]) -> None:
    torch._inductor.aoti_compile_and_package(program, package_path=str(path), inductor_configs=options)


def load_package(path: Path) -> Callable[..., Any]:
    return torch._inductor.aoti_load_package(str(path))


def cudagraph_skips() -> int:
    return int(dynamo_utils.counters["inductor"]["cudagraph_skips"])


def compile_seconds() -> dict[str, float]:
    """Return how long this process has spent compiling, by torch's own timers, in four parts that do not overlap."""
    spent = Counter({name: ns / 1e9 for name, ns in dynamo_utils.cumulative_time_spent_ns.items()})
    timers = Counter({name: sum(times) for name, times in dynamo_utils.compilation_time_metrics.items()})
    native = timers["PyCodeCache.load_by_key_path"] + timers["AotCodeCompiler.compile"]
    graph_passes = timers["_recursive_pre_grad_passes"] + timers["_recursive_joint_graph_passes"]
    inductor = max(native, spent["inductor_compile"] + timers["AOTAutogradCache.inductor_load"]) + graph_passes
    backend = spent["backend_compile"] + spent["entire_backward_compile"]
    return {
        "dynamo_s": spent["entire_frame_compile"] - spent["backend_compile"] + timers["compiled_autograd"],
        "aot_autograd_s": max(0, backend - inductor),
        "inductor_s": inductor - native,
        "native_s": native,
    }


@contextlib.contextmanager
def run_time_compile_seconds() -> Iterator[list[float]]:
    """Collect the seconds of the work that Inductor leaves for a GPU kernel's first calls, after its compile is over.

    That is autotuning, and recording CUDA graphs. `compile_seconds` does not include it.
    """
    seconds: list[float] = []
    metrics = dynamo_utils.get_runtime_metrics_context()
    increment = metrics.increment

    def record(metric: str, microseconds: int, *args: Any) -> None:
        is_inside_another_timer = getattr(dynamo_utils._dynamo_timed_tls, "depth", 0) > 0
        if metric in _RUN_TIME_METRICS and not is_inside_another_timer:
            seconds.append(microseconds / 1e6)
        increment(metric, microseconds, *args)

    with patch.object(metrics, "increment", record):
        yield seconds


def stop_compile_workers() -> None:
    """End the processes that compile Triton kernels. Even a cache hit starts them, and they take seconds to import."""
    async_compile.shutdown_compile_workers()


@contextlib.contextmanager
def bytes_moved() -> Iterator[list[int | None]]:
    """Collect how many bytes the kernels of each newly generated graph read and write, or None if that is unknown."""
    counts: list[int | None] = []
    compile_to_module = GraphLowering.compile_to_module

    def compile_and_count(graph: GraphLowering) -> Any:
        module = compile_to_module(graph)
        try:
            counts.append(sum(int(node.get_read_write_buffers_sizes()) for node in graph.scheduler.nodes))
        except Exception:  # a size can depend on data, and our count must not fail the user's compile
            counts.append(None)
        return module

    with patch.object(GraphLowering, "compile_to_module", compile_and_count):
        yield counts


@contextlib.contextmanager
def generated_code() -> Iterator[list[str]]:
    """Collect the source of each graph that Inductor generates or takes from its cache."""
    sources: list[str] = []
    compile_ahead = codecache.AotCodeCompiler.compile

    def record_and_compile(graph: object, wrapper: str, kernels: str, *args: Any, **kwargs: Any) -> Any:
        sources.append(f"{wrapper}\n{kernels}")
        return compile_ahead(graph, wrapper, kernels, *args, **kwargs)  # type: ignore[arg-type]

    with (
        patch.object(GraphLowering, "save_output_code", sources.append),
        patch.object(codecache.AotCodeCompiler, "compile", record_and_compile),
    ):
        yield sources


def compile_in_this_thread() -> None:
    config.compile_threads = 1
