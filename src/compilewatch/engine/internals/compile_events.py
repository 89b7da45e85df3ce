"""Follow what Dynamo compiles for a program, and get between it and each compiled graph."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from types import CodeType
from typing import Any, Protocol
from unittest.mock import patch

from torch._dynamo import convert_frame, output_graph, utils
from torch._dynamo.callback import callback_handler
from torch.fx._lazy_graph_module import _LazyGraphModule

from compilewatch.engine.internals.captured import CapturedGraph
from compilewatch.engine.internals.interception import Function, hidden_from_dynamo


class CompileListener(Protocol):
    def on_compiled(self, compile_id: str, seconds: float, cache: Counter[str]) -> None:
        """Dynamo has compiled a frame, or the backward pass of one. `cache` counts hits, misses and bypasses."""

    def wrap_graph(self, code: CodeType, graph: CapturedGraph | Exception, compiled: Function) -> Function:
        """Return what is to be called in place of a compiled graph. If it could not be copied, `graph` says why."""

    def on_recompile_limit(self, code: CodeType) -> None:
        """From now on, this code runs eagerly wherever its earlier compiles do not fit."""


@contextlib.contextmanager
def follow_compiles(listener: CompileListener) -> Iterator[None]:
    """Tell the listener of everything that is compiled in this context."""
    compile_frame, exceeds_limit = convert_frame._compile, vars(convert_frame)["exceeds_recompile_limit"]
    install_callbacks, call_backend = callback_handler.install_callbacks, output_graph.OutputGraph.call_user_compiler
    frames: list[CodeType] = []  # those being compiled; Dynamo's lock lets only one thread in

    def on_frame(code: CodeType, *args: Any, **kwargs: Any) -> Any:
        frames.append(code)
        try:
            return compile_frame(code, *args, **kwargs)
        finally:
            frames.pop()

    def on_graph(output: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        if output.export or not frames:  # the result is taken apart or saved, and not called
            return call_backend(output, module, *args, **kwargs)
        graph: CapturedGraph | Exception
        try:
            graph = CapturedGraph(module, getattr(output.compiler_fn, "__name__", ""), output.param_name_to_source)
        except Exception as error:
            graph = error
        compiled = call_backend(output, module, *args, **kwargs)
        # Dynamo does this itself, but not through a wrapper. The lazy method would call global hooks for the graph.
        if isinstance(lazy := getattr(compiled, "__self__", None), _LazyGraphModule) and compiled == lazy._lazy_forward:
            lazy.real_recompile()
            compiled = lazy.forward
        return listener.wrap_graph(frames[-1], graph, compiled)

    def on_limit_check(*args: Any, **kwargs: Any) -> Any:
        if (answer := exceeds_limit(*args, **kwargs))[0] and frames:
            listener.on_recompile_limit(frames[-1])
        return answer

    @contextlib.contextmanager
    def on_compiling(trigger: Any, compile_id: str) -> Iterator[None]:
        # A backward pass inside a compiled function is compiled while Dynamo is looking for frames.
        start, before = time.perf_counter(), hidden_from_dynamo(_cache_counts)()
        try:
            with install_callbacks(trigger, compile_id):
                yield
        finally:
            if getattr(trigger, "name", None) != "CUDAGRAPH_RECORDING":  # that runs code which is compiled already
                hidden_from_dynamo(on_compiled)(compile_id, start, before)

    def on_compiled(compile_id: str, start: float, before: Counter[str]) -> None:
        listener.on_compiled(compile_id, time.perf_counter() - start, _cache_counts() - before)

    with (
        patch.multiple(convert_frame, _compile=on_frame, exceeds_recompile_limit=on_limit_check),
        patch.object(output_graph.OutputGraph, "call_user_compiler", on_graph),
        patch.object(callback_handler, "install_callbacks", on_compiling),
    ):
        yield


def _cache_counts() -> Counter[str]:
    inductor = utils.counters.get("inductor", Counter())
    return Counter({kind: inductor[f"fxgraph_cache_{kind}"] for kind in ("hit", "miss", "bypass")})
