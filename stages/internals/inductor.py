"""Inductor's caches, settings, clocks and output."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo import utils as dynamo_utils
from torch._inductor import codecache, config
from torch._inductor.graph import GraphLowering


def use_cache(folder: Path) -> None:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    os.environ["TRITON_CACHE_DIR"] = str(folder / "triton")


def options_of(mode: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """torch.compile takes a mode or options, not both, so spell the mode out."""
    if options.get("freezing"):
        config.freezing = True  # Dynamo looks at the global, before any option applies
    return {**(torch._inductor.list_mode_options(mode) if mode else {}), **options}


def random_numbers_as_in_eager() -> None:
    config.fallback_random = True


def package(program: torch.export.ExportedProgram, path: Path, options: dict[str, Any]) -> None:
    torch._inductor.aoti_compile_and_package(program, package_path=str(path), inductor_configs=options)


def load_package(path: Path) -> Callable[..., Any]:
    loaded: Callable[..., Any] = torch._inductor.aoti_load_package(str(path))
    return loaded


def cudagraph_skips() -> int:
    return int(dynamo_utils.counters["inductor"]["cudagraph_skips"])


def clocks() -> Counter[str]:
    """Seconds that this process has spent compiling so far, by torch's own timers. The four parts add up."""
    spent = Counter({name: ns / 1e9 for name, ns in dynamo_utils.cumulative_time_spent_ns.items()})
    timers = Counter({name: sum(times) for name, times in dynamo_utils.compilation_time_metrics.items()})
    native = timers["PyCodeCache.load_by_key_path"] + timers["AotCodeCompiler.compile"]
    graph_passes = timers["_recursive_pre_grad_passes"] + timers["_recursive_joint_graph_passes"]
    inductor = max(native, spent["inductor_compile"] + timers["AOTAutogradCache.inductor_load"]) + graph_passes
    backend = spent["backend_compile"] + spent["entire_backward_compile"]
    parts: Any = {
        "dynamo_s": spent["entire_frame_compile"] - spent["backend_compile"] + timers["compiled_autograd"],
        "aot_autograd_s": max(0, backend - inductor),
        "inductor_s": inductor - native,
        "native_s": native,
    }
    return Counter(parts)


@contextlib.contextmanager
def generated_code() -> Iterator[list[str]]:
    """Collects the source of each graph that Inductor generates or takes from its cache."""
    sources: list[str] = []
    compile_ahead = codecache.AotCodeCompiler.compile

    def note_and_compile(graph: object, wrapper: str, kernels: str, *args: Any, **kwargs: Any) -> Any:
        sources.append(f"{wrapper}\n{kernels}")
        return compile_ahead(graph, wrapper, kernels, *args, **kwargs)  # type: ignore[arg-type]

    with (
        patch.object(GraphLowering, "save_output_code", sources.append),
        patch.object(codecache.AotCodeCompiler, "compile", note_and_compile),
    ):
        yield sources
