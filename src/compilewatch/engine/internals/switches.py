"""The parts of the compiler that can be turned off, and the lines of Python that do so.

torch's own bisector has hooks in the same places. It runs every try in one process and turns off "all from the n-th
on", so it cannot survive a crash, and its answer is not something that a user can paste.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from unittest.mock import patch

import torch
from torch._inductor import compiler_bisector, ir
from torch._inductor.graph import GraphLowering
from torch._inductor.output_code import CompiledFxGraph
from torch.fx.passes.graph_transform_observer import GraphTransformObserver

_INDUCTOR, _AOT_AUTOGRAD, _DYNAMO = "torch._inductor.config", "torch._functorch.config", "torch._dynamo.config"
# Each turns off one optimization. The options of torch's bisector are added to these.
_OPTIONS: dict[tuple[str, str], object] = {
    (_INDUCTOR, "inplace_buffers"): False,
    (_INDUCTOR, "allow_buffer_reuse"): False,
    (_INDUCTOR, "pattern_matcher"): False,
    (_INDUCTOR, "epilogue_fusion"): False,
    (_INDUCTOR, "split_reductions"): False,
    (_INDUCTOR, "shape_padding"): False,
    (_INDUCTOR, "cpp.enable_tiling_heuristics"): False,
    (_INDUCTOR, "max_fusion_size"): 1,
    (_INDUCTOR, "cpp.simdlen"): 1,
    (_AOT_AUTOGRAD, "cse"): False,
    (_AOT_AUTOGRAD, "backward_pass_autocast"): "off",
    (_AOT_AUTOGRAD, "view_replay_for_aliased_outputs"): False,
}
# These matter only where Inductor generates Triton kernels. Each of the first ones is a single rewrite, as a pass is.
_TRITON_REWRITES = {
    "triton.mix_order_reduction": False,
    "online_softmax": False,
    "loop_ordering_after_fusion": False,
    "comprehensive_padding": False,
    "max_pointwise_cat_inputs": 0,
}
_TRITON_OPTIONS = {
    "triton.coalesce_tiling_analysis": False,
    "triton.max_tiles": 1,
    "triton.persistent_reductions": False,
}
_OBSERVERS = "torch.fx.passes.graph_transform_observer"
# Each makes Dynamo compile again when a value changes, in place of treating the value as a variable.
_SPECIALIZING = {"specialize_float": True, "automatic_dynamic_shapes": False}
_GUARDING = {"skip_nnmodule_hook_guards": False, "skip_tensor_guards_with_matching_dict_tags": False}


@dataclass(frozen=True)
class Switch:
    """One part of the compiler to turn off."""

    kind: Literal["pass", "lowering", "decomposition", "option"]
    name: str  # a pass, an operator such as aten.erf.default, or an assignment to a config
    origin: str | None = field(default=None, compare=False)  # for a lowering: an operator that was decomposed into it
    is_rewrite: bool = field(default=False, compare=False)  # for an option: whether it is as specific as a pass

    def __str__(self) -> str:
        return f"{self.kind} {self.name.removesuffix('.default')}"


def options() -> list[Switch]:
    """Return the optimizations that are on, and that this version of torch has an option for."""
    changes = (each for each in compiler_bisector.BACKENDS["inductor"] if hasattr(each, "config_field"))
    from_bisector = {(_INDUCTOR, each.config_field): each.config_value for each in changes}  # type: ignore[attr-defined]
    return _option_switches(from_bisector | _OPTIONS)


def specializing_options() -> list[Switch]:
    return _option_switches({(_DYNAMO, name): value for name, value in _SPECIALIZING.items()})


def guarding_options() -> list[Switch]:
    """Return the options that make Dynamo check more of the program's state before it reuses compiled code."""
    return _option_switches({(_DYNAMO, name): value for name, value in _GUARDING.items()})


@contextlib.contextmanager
def recording_switches(*, runs_code: bool) -> Iterator[list[Switch]]:
    """Collect the passes that change a graph, and the decompositions and lowerings that are used, in this context.

    If Triton kernels are generated, their options are collected too.

    Without `runs_code`, the generated code raises an error when it is called. That is for code that would crash.
    """
    found: list[Switch] = []
    lower = GraphLowering.run_node
    for_triton = [
        replace(switch, is_rewrite=name in _TRITON_REWRITES)
        for name, value in (_TRITON_REWRITES | _TRITON_OPTIONS).items()
        for switch in _option_switches({(_INDUCTOR, name): value})
    ]

    def record_pass(apply: Any) -> Any:
        def apply_and_compare(observer: Any, function: Any) -> Any:
            before = str(observer.gm.graph)
            try:
                result = apply(observer, function)
            except Exception:
                found.append(Switch("pass", observer.passname))
                raise
            if str(observer.gm.graph) != before:
                found.append(Switch("pass", observer.passname))
            return result

        return apply_and_compare

    def record_decomposition(backend: str, subsystem: str, describe: Any = None) -> bool:
        if subsystem == "decomposition":
            [operator] = (cell.cell_contents for cell in describe.__closure__)
            found.append(Switch("decomposition", str(operator)))
        return False

    def record_lowering(graph: Any, node: torch.fx.Node) -> Any:
        if isinstance(node.target, torch._ops.OpOverload):
            found.append(Switch("lowering", str(node.target), str(node.meta.get("original_aten", node.target))))
        if isinstance(value := node.meta.get("val"), torch.Tensor) and ir.is_triton(value.device):
            found.extend(each for each in for_triton if each not in found)
        return lower(graph, node)

    def refuse_to_run(*_: Any) -> None:
        raise RuntimeError("the generated code is not run")

    with (
        patch.object(GraphTransformObserver, "apply_gm_pass", record_pass(GraphTransformObserver.apply_gm_pass)),
        patch.object(GraphTransformObserver, "apply_graph_pass", record_pass(GraphTransformObserver.apply_graph_pass)),
        patch.object(compiler_bisector.CompilerBisector, "disable_subsystem", record_decomposition),
        patch.object(GraphLowering, "run_node", record_lowering),
        patch.object(CompiledFxGraph, "__call__", refuse_to_run) if not runs_code else contextlib.nullcontext(),
        without_cached_graphs("recording switches"),
    ):
        yield found


def without_cached_graphs(tag: str) -> contextlib.AbstractContextManager[Any]:
    """Return a context that compiles afresh the first time that it gets this tag. Native code is still cached."""
    return torch.compiler.config.patch(cache_key_tag=tag)  # type: ignore[attr-defined,no-any-return]


def switching_off(switches: Sequence[Switch]) -> str:
    """Return the statements that turn these parts off. They must run before the first compile."""
    imports, lines = {"import torch"}, []
    for option in (each.name for each in switches if each.kind == "option"):
        imports.add(f"import {option.partition('.config.')[0]}.config")
        lines.append(option)
    operators = [each for each in switches if each.kind in ("lowering", "decomposition")]
    not_in_cache_key = list(operators)
    passes = [each for each in switches if each.kind == "pass"]
    names = [each.name for each in passes]
    if passes and hasattr(torch._inductor.config, "disabled_passes"):
        imports.add(f"import {_INDUCTOR}")
        lines.append(f'{_INDUCTOR}.disabled_passes = "{",".join(names)}"')
    elif passes:  # before torch 2.11
        imports.add(f"from {_OBSERVERS} import GraphTransformObserver")
        lines.append(f"GraphTransformObserver._check_disable_pass = lambda self: self.passname in {names}")
        not_in_cache_key += passes
    for operator in operators:
        imports.add("import torch._inductor.lowering")
        if operator.kind == "decomposition":
            lines.append(f"torch._inductor.decomposition.decompositions.pop(torch.ops.{operator.name}, None)")
        lines.append(f"torch._inductor.lowering.make_fallback(torch.ops.{operator.name}, override_decomp=True)")
    if not_in_cache_key:
        tag = ", ".join(f"no {each}" for each in not_in_cache_key)
        lines.append(f'torch.compiler.config.cache_key_tag = "{tag}"  # or the cache would serve the faulty code')
    return "\n".join([*sorted(imports), *lines]) if lines else ""


def _option_switches(values: dict[tuple[str, str], object]) -> list[Switch]:
    configs = {_INDUCTOR: torch._inductor.config, _AOT_AUTOGRAD: torch._functorch.config, _DYNAMO: torch._dynamo.config}
    return [
        Switch("option", f"{config}.{name} = {value!r}")
        for (config, name), value in values.items()
        if getattr(configs[config], name, value) != value
    ]
