"""Find the source lines of each kernel that Inductor generates, and make its launches show in a profile.

While code is generated, a comment that names the launch is written before it. As the file is saved, each launch is put
in a profiler range. Neither changes a kernel, or the code's fingerprint.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from traceback import FrameSummary
from typing import Any, Literal, NamedTuple
from unittest.mock import patch

import torch
from torch._dynamo.output_graph import OutputGraph
from torch._functorch import config as functorch_config
from torch._inductor import codecache, config, scheduler
from torch._inductor.codegen import cpp, triton
from torch._inductor.utils import Placeholder, sympy_product
from torch._inductor.virtualized import V
from torch.fx import Node

LAUNCH_LABEL = "compilewatch: launch "  # followed by its index in `Origins.launches`
GRAPH_LABEL = "compilewatch: graph "
GUARDS_LABEL = "TorchDynamo Cache Lookup"
_CALLED = r"(?:extern_kernels|aten|torch\.ops|inductor_ops|_quantized)[\w.]+|cpp_\w+|\w+\.(?:run|copy_)"
_LAST_SUM = r"workspace_\w+\[.*\]\.view"  # an eager operator adds up the partial results of a mixed-order reduction
_CALL = re.compile(rf"(\s+)((?:\w+ = )?({_CALLED}|{_LAST_SUM})\(.*)")  # indentation, statement, and what it calls
_FRAME = re.compile(r'File "(.+)", line (\d+), in (.+)')
_NAME_TO_COME = re.compile("|".join(re.escape(str(each)) for each in Placeholder))
_RANGE = "__import__('torch')._C._profiler._RecordFunctionFast"
_TUNED_LIBRARIES = ("extern_kernels.", "torch.ops.mkl", "torch.ops.onednn", "scaled_dot_product", "convolution")
_MAX_SEARCHED_NODES = 8
_MIN_VECTORIZED_ELEMENTS = 16  # a loop over fewer, such as a test of one number, loses nothing by being scalar


class OriginalOperator(NamedTuple):
    name: str  # as the model called it, before any decomposition
    stack: list[FrameSummary]  # innermost last
    is_scalar: bool


@dataclass
class Launch:
    operators: list[OriginalOperator]
    name: str = ""
    code: str = ""
    kind: Literal["kernel", "library", "fallback"] = "kernel"


@dataclass
class Origins:
    launches: list[Launch] = field(default_factory=list)
    breaks: list[list[FrameSummary]] = field(default_factory=list)  # by graph: the stack of the break that ends it


@contextlib.contextmanager
def recording_origins() -> Iterator[Origins]:
    """In this context, graphs are generated again, since a cached one has no origins. Built kernels are reused."""
    origins, scalar_nodes = Origins(), set[object]()
    break_stack: list[FrameSummary] = []
    write, end_graph = codecache.PyCodeCache.write, OutputGraph.compile_subgraph
    call_outside, generate_loops = scheduler.Scheduler.codegen_extern_call, cpp.CppKernelProxy.codegen_nodes

    def mark(launch: Launch) -> None:
        V.graph.wrapper_code.writeline(f"# {LAUNCH_LABEL}{len(origins.launches)}")
        origins.launches.append(launch)

    def marking(define: Any) -> Any:
        def define_kernel(self: object, code: str, nodes: Any, *args: Any, **kwargs: Any) -> Any:
            name = define(self, code, nodes, *args, **kwargs)
            inner = [each for node in nodes if hasattr(node, "get_nodes") for each in node.get_nodes() if each.node]
            operators = [_operator(fx, each in scalar_nodes) for each in inner for fx in each.node.origins]
            # Its own name has a number, which would make the same kernel differ between two compiles.
            mark(Launch(operators, name, _NAME_TO_COME.sub("kernel", code)))
            return name

        return define_kernel

    def on_loops(proxy: Any, nodes: Any) -> None:
        generate_loops(proxy, nodes)
        is_short = V.graph.sizevars.statically_known_lt(sympy_product(proxy.ranges), _MIN_VECTORIZED_ELEMENTS)
        if not is_short and not any(isinstance(each, cpp.CppVecKernel) for each in proxy.kernels):
            scalar_nodes.update(nodes)

    def on_outside_call(self: Any, node: Any) -> None:
        called = node.get_nodes()[0].node
        # `origins` also has what made its inputs. An operator with several results, such as `sort`, has no origin node.
        own = called.get_origin_node() or getattr(called, "fx_node", None)
        mark(Launch([_operator(each, False) for each in ([own] if own else called.origins)]))
        call_outside(self, node)

    def on_graph_end(graph: Any, translator: Any, reason: Any, *args: Any, **kwargs: Any) -> Any:
        break_stack[:] = reason.user_stack if reason.graph_break and reason.reason != "return_value" else []
        try:
            return end_graph(graph, translator, reason, *args, **kwargs)
        finally:
            break_stack.clear()

    def on_write(source: str, *args: Any, **kwargs: Any) -> Any:
        if LAUNCH_LABEL in source:
            source = _with_ranges(source, origins.launches, len(origins.breaks))
            origins.breaks.append(list(break_stack))
        return write(source, *args, **kwargs)

    with (
        config.patch(fx_graph_cache=False),
        functorch_config.patch(enable_autograd_cache=False),
        patch.object(cpp.CppScheduling, "define_kernel", marking(cpp.CppScheduling.define_kernel)),
        patch.object(triton.TritonScheduling, "define_kernel", marking(triton.TritonScheduling.define_kernel)),
        patch.object(cpp.CppKernelProxy, "codegen_nodes", on_loops),
        patch.object(scheduler.Scheduler, "codegen_extern_call", on_outside_call),
        patch.object(OutputGraph, "compile_subgraph", on_graph_end),
        patch.object(codecache.PyCodeCache, "write", on_write),
    ):
        yield origins


def _operator(node: Node, is_scalar: bool) -> OriginalOperator:
    target = node.meta.get("original_aten", node.target)
    name = target._opname if isinstance(target, torch._ops.OpOverload) else getattr(target, "__name__", str(target))
    # A node that a pass has made may have no stack. Its users are most often of the same line.
    nearby = [node]
    for each in nearby:
        if trace := each.meta.get("stack_trace"):
            frames = _FRAME.findall(trace)
            stack = [FrameSummary(file, int(line), function, lookup_line=False) for file, line, function in frames]
            return OriginalOperator(name, stack, is_scalar)
        nearby += [*each.users, *each.all_input_nodes][: _MAX_SEARCHED_NODES - len(nearby)]
    return OriginalOperator(name, [], is_scalar)


def _with_ranges(source: str, launches: list[Launch], graph: int) -> str:
    """Return a graph's code with a range around each launch, and around the whole. Names the calls of libraries."""
    lines, index = source.split("\n"), None
    for number, line in enumerate(lines):
        if line.lstrip().startswith(f"# {LAUNCH_LABEL}"):
            index = int(line.rpartition(" ")[2])
        elif line[:1].strip():  # the function has ended
            index = None
        elif index is not None and (call := _CALL.fullmatch(line)):
            lines[number] = f"{call[1]}with {_RANGE}('{LAUNCH_LABEL}{index}'): {call[2]}"
            if not (launch := launches[index]).name:
                launch.name, launch.code = call[3].removeprefix("torch.ops."), call[2]
                launch.kind = "library" if any(each in call[3] for each in _TUNED_LIBRARIES) else "fallback"
    whole = f"def call(args, call=call):\n    with {_RANGE}('{GRAPH_LABEL}{graph}'):\n        return call(args)\n"
    return "\n".join([*lines, whole])
