"""Run a kernel's Python with the meaning that Triton's compiler gives it."""

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import triton
import triton.language as tl
from triton.runtime import interpreter

from compilewatch.engine.internals.triton_interpreter.arithmetic import block_of, builder_methods, libdevice_functions


@contextlib.contextmanager
def interpreted_language() -> Iterator[None]:
    """In this context, calling a function that has `triton.jit` interprets it. No kernel can be compiled meanwhile."""
    scope = interpreter._LangPatchScope()
    try:
        for owner, name, value in _language_patches():
            scope.set_attr(owner, name, value)
        with (
            patch.dict(vars(interpreter.interpreter_builder), builder_methods()),
            patch.dict(vars(triton.knobs.runtime), interpret=True),
            np.errstate(all="ignore"),
        ):
            yield
    finally:
        scope.restore()


@functools.cache
def _language_patches() -> list[tuple[Any, str, Any]]:
    """The interpreter works these out again for every call of a helper, which would take most of the time."""
    scope = interpreter._patch_lang(SimpleNamespace(__globals__={"tl": tl, "core": tl.core}))
    patches = [(owner, name, vars(owner)[name]) for owner, name, _ in scope._changes]
    scope.restore()
    for module in (tl, tl.core):
        patches += [(module, "reduce", _reduce_blocks), (module, "associative_scan", _scan_blocks)]
    patches.append((tl.tensor, "__index__", lambda self: int(self.handle.data.item())))
    # It also builds a table of all types in each operation.
    look_up = interpreter._get_np_dtype
    known = {
        dtype.name: look_up(dtype)
        for dtype in map(tl.dtype, [*tl.dtype.SINT_TYPES, *tl.dtype.STANDARD_FP_TYPES, "int1"])
    }
    patches.append(
        (interpreter, "_get_np_dtype", lambda dtype: known[dtype.name] if dtype.name in known else look_up(dtype))
    )
    return [*patches, (triton.JITFunction, "__call__", _call_jit_function)]


def _call_jit_function(jit_function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if "as_python" not in vars(jit_function):
        tree = ast.fix_missing_locations(_AsCompiled().visit(ast.parse(jit_function.src)))
        names = vars(interpreter) | jit_function.fn.__globals__ | {"libdevice": libdevice_functions()}
        names |= {each.__name__: each for each in (logical_not, logical_chain, scalar_condition)}
        defined: dict[str, Any] = {}
        exec(compile(tree, f"<triton {jit_function.__name__}>", "exec"), names, defined)
        [jit_function.as_python] = defined.values()
    return jit_function.as_python(*args, **kwargs)


class _AsCompiled(interpreter.ASTTransformer):  # type: ignore[misc]
    """Triton applies `not`, `and` and `or` to each element. Python would take a whole block for True."""

    def visit_Assign(self, node: ast.Assign) -> Any:
        node.value = self.visit(node.value)
        return super().visit_Assign(node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        return _call_node(logical_not, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        self.generic_visit(node)
        operands = [ast.Lambda(ast.arguments([], [], None, [], [], None, []), each) for each in node.values]
        return _call_node(logical_chain, ast.Constant(isinstance(node.op, ast.And)), *operands)

    def visit_If(self, node: ast.If | ast.IfExp | ast.While) -> Any:
        self.generic_visit(node)
        node.test = _call_node(scalar_condition, node.test)
        return node

    visit_IfExp = visit_While = visit_If


def _call_node(called: Callable[..., Any], *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(called.__name__, ast.Load()), list(args), [])


def logical_not(value: Any) -> Any:
    return value == 0 if isinstance(value, tl.tensor) else not value


def logical_chain(is_and: bool, *operands: Callable[[], Any]) -> Any:
    """Constants end the chain early, as in Python. Blocks are combined."""
    blocks = []
    for operand in operands:
        if isinstance(value := operand(), tl.tensor):
            blocks.append(value)
        elif bool(value) != is_and:
            return value
    return functools.reduce(tl.tensor.logical_and if is_and else tl.tensor.logical_or, blocks) if blocks else value


def scalar_condition(value: Any) -> Any:
    if isinstance(value, tl.tensor) and value.handle.data.size > 1:  # only in a function that combines two elements
        raise NotImplementedError("a branch on the values that are being reduced")
    return value


def _combine(combine_fn: Any, dtypes: list[Any], left: list[Any], right: list[Any]) -> list[Any]:
    results = combine_fn(
        *(block_of(data, dtype) for side in (left, right) for data, dtype in zip(side, dtypes, strict=True))
    )
    results = [results] if isinstance(results, tl.tensor) else results
    return [np.broadcast_to(each.handle.data, left[0].shape) for each in results]


def _reduce_blocks(input: Any, axis: Any, combine_fn: Any, keep_dims: bool = False, **_: Any) -> Any:
    """Combine the halves of whole blocks, as a GPU's threads do. The interpreter takes one element at a time."""
    blocks = [input] if isinstance(input, tl.tensor) else list(input)
    dtypes, arrays = [each.dtype for each in blocks], [each.handle.data for each in blocks]
    axis = tl.core._unwrap_if_constexpr(axis)
    axes = tuple(range(arrays[0].ndim)) if axis is None else (axis,)
    for each_axis in axes:
        while arrays[0].shape[each_axis] > 1:
            left, right = zip(*(np.split(each, 2, each_axis) for each in arrays), strict=True)
            arrays = _combine(combine_fn, dtypes, list(left), list(right))
    results = tuple(
        block_of(data if keep_dims else data.squeeze(axes), dtype) for data, dtype in zip(arrays, dtypes, strict=True)
    )
    return results[0] if isinstance(input, tl.tensor) else results


def _scan_blocks(input: Any, axis: Any, combine_fn: Any, reverse: bool = False, **_: Any) -> Any:
    """Combine each element with the one 1, 2, 4, ... places before it."""
    blocks = [input] if isinstance(input, tl.tensor) else list(input)
    axis, step = tl.core._unwrap_if_constexpr(axis), -1 if reverse else 1
    dtypes = [each.dtype for each in blocks]
    arrays = [np.moveaxis(each.handle.data, axis, -1)[..., ::step] for each in blocks]
    places, distance = np.arange(arrays[0].shape[-1]), 1
    while distance < len(places):
        combined = _combine(combine_fn, dtypes, [np.roll(each, distance, -1) for each in arrays], arrays)
        arrays = [np.where(places < distance, old, new) for old, new in zip(arrays, combined, strict=True)]
        distance *= 2
    arrays = [np.ascontiguousarray(np.moveaxis(each[..., ::step], -1, axis)) for each in arrays]
    results = tuple(block_of(data, dtype) for data, dtype in zip(arrays, dtypes, strict=True))
    return results[0] if isinstance(input, tl.tensor) else results
