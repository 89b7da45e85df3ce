"""What a replay needs to know about an operator, and ways to get between an operator and its caller."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import torch
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch.utils import _python_dispatch, _pytree

from compilewatch.engine.internals.dispatch import OperatorHandler

_COLLECTIVES = ("c10d", "_c10d_functional", "c10d_functional", "_c10d_functional_autograd", "_dtensor", "symm_mem")
# These operators only compute. Any other may keep state of its own, print, or talk to another process.
_COMPUTING = (
    *("aten", "prims", "prim", "quantized", "_quantized", "quantized_decomposed", "mkldnn", "mkl", "onednn"),
    *("inductor", "rngprims", "profiler", "flex_lib", "streams"),
)
_COMPUTING_HIGHER_ORDER = (
    *("cond", "while_loop", "map_impl", "scan", "associative_scan", "out_dtype", "invoke_subgraph", "register_hook"),
    *("flex_attention", "flex_attention_backward", "autograd_function_apply", "tag_activation_checkpoint", "wrap"),
    *("wrap_with_set_grad_enabled", "wrap_with_autocast", "hints_wrapper", "while_loop_stack_output", "foreach_map"),
)
_WAITS = ("wait_tensor", "_wrap_tensor_autograd")  # they finish a collective, and tell no other rank


def is_operator(value: object) -> bool:
    return isinstance(value, OpOverload | OpOverloadPacket | HigherOrderOperator)


def is_higher_order(operator: object) -> bool:
    return isinstance(operator, HigherOrderOperator)


def full_name(operator: Any) -> str:
    """Return a name such as `mylib::scale`, without the overload."""
    if is_higher_order(operator):
        return str(operator.name())
    return str(getattr(operator, "overloadpacket", operator)._qualified_op_name)


@functools.cache
def is_built_in(operator: Any) -> bool:
    """Return whether this is one of torch's own operators that does nothing but compute."""
    if is_higher_order(operator):
        return operator.name() in _COMPUTING_HIGHER_ORDER
    namespace, _, name = full_name(operator).partition("::")
    is_wait = namespace in _COLLECTIVES and name in _WAITS
    return is_wait or (namespace in _COMPUTING and name not in ("_print", "from_file"))


def communicates(operator: Any) -> bool:
    return full_name(operator).partition("::")[0] in _COLLECTIVES and not is_built_in(operator)


def launches_triton_kernel(operator: Any) -> bool:
    """Return whether this is how a graph calls one of the user's Triton kernels, or an operator made of such calls."""
    if is_higher_order(operator):
        return bool(operator.name().startswith("triton_kernel_wrapper"))
    from torch._library import triton

    return full_name(operator) in getattr(triton, "triton_ops_to_kernels", ())


def has_hidden_operators(args: Any) -> bool:
    """Return whether a higher-order operator's subgraphs call an operator that is not built in."""
    graphs = [each.graph for each in args if isinstance(each, torch.fx.GraphModule)]
    return any(is_operator(node.target) and not is_built_in(node.target) for graph in graphs for node in graph.nodes)


def is_composite(operator: Any) -> bool:
    """Return whether an operator is only a sequence of other operators, which the compiler sees in its place."""
    return bool(_an_overload(operator)._can_decompose())


def _an_overload(operator: Any) -> Any:
    return getattr(operator, operator.overloads()[0]) if isinstance(operator, OpOverloadPacket) else operator


def allocates(operator: Any) -> bool:
    """Return whether an operator's results have memory of their own. `torch.tensor` shows only as `lift_fresh`."""
    return not operator.is_view or operator is torch.ops.aten.lift_fresh.default


def written_tensors(operator: Any, args: Any, kwargs: Any) -> list[Any]:
    """Return the arguments whose values an operator changes."""
    written: list[Any] = []
    for position, name in _written_arguments(operator):
        value = args[position] if position < len(args) else kwargs.get(name)
        written += value if isinstance(value, list | tuple) else [value]
    if written and operator.name() in ("aten::native_batch_norm", "aten::batch_norm") and not args[5]:
        return []  # it is not training
    return written


@functools.cache
def _written_arguments(operator: Any) -> list[tuple[int, str]]:
    if operator.name() == "inductor::resize_storage_bytes_":
        return [(0, "variable")]  # its schema does not say so
    if torch.Tag.inplace_view in operator.tags and "resize" not in operator.name():
        return []  # it changes only a shape or strides
    # A batch norm's schema does not admit that it updates its statistics.
    hides_writes = "backward" not in operator.name() and "no_training" not in operator.name()
    return [
        (position, argument.name)
        for position, argument in enumerate(operator._schema.arguments)
        if (argument.alias_info and argument.alias_info.is_write)
        or (hides_writes and argument.name in ("running_mean", "running_var"))
    ]


def arguments_by_name(operator: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """Return every argument of an operator's call, with the defaults filled in."""
    declared = _an_overload(operator)._schema.arguments
    defaults = {each.name: each.default_value for each in declared}
    return defaults | dict(zip((each.name for each in declared), args, strict=False)) | dict(kwargs)


def leaves_of(value: Any) -> list[Any]:
    return _pytree.tree_leaves(value)


def map_only(kind: Any, change: Callable[[Any], Any], value: Any) -> Any:
    """Return a nested structure with `change` applied to each value of this kind."""
    return _pytree.tree_map_only(kind, change, value)


def finish_collective(tensor: torch.Tensor) -> None:
    """Wait until a collective has filled in its result."""
    torch.ops._c10d_functional.wait_tensor(tensor)


def outside_dispatch_modes() -> contextlib.AbstractContextManager[Any]:
    return _python_dispatch._disable_current_modes()


def is_tracing() -> bool:
    """Return whether torch is running operators only to learn their results' shapes, or to record them."""
    keys = torch._C._TorchDispatchModeKey
    return any(torch._C._get_dispatch_mode(key) is not None for key in (keys.FAKE, keys.PROXY))


class InsteadOfEachPlainOperator(_python_dispatch.TorchDispatchMode):
    """A context in which a handler is called in place of each operator, views and higher-order ones included.

    A tensor subclass, such as a DTensor, first turns its operators into those on ordinary tensors.
    """

    supports_higher_order_operators = True

    def __init__(self, handler: OperatorHandler) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._handler = handler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if is_tracing():
            return func(*args, **(kwargs or {}))
        if is_higher_order(func):
            return self._handler(func.name(), func, args, kwargs or {})
        if any(each.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for each in types):
            return NotImplemented
        if not is_built_in(func) and is_composite(func):  # in inference mode, nothing has taken it apart yet
            with self:
                return func.decompose(*args, **(kwargs or {}))
        return self._handler(func.overloadpacket.__name__, func, args, kwargs or {})

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True


# Takes the operator, its args and kwargs, and a function that makes the call. It returns the results.
CallListener = Callable[[Any, Any, Any, Callable[[], Any]], Any]
_listeners: dict[int, CallListener] = {}  # by thread
_patches, _patching = contextlib.ExitStack(), threading.Lock()


@contextlib.contextmanager
def around_foreign_operators(listener: CallListener) -> Iterator[None]:
    """Pass this thread's calls of operators that are not built in through a listener.

    Compiled code calls such operators from Python. A dispatch mode would see them too, but it changes how the program's
    own call runs.
    """
    thread = threading.get_ident()
    with _patching:
        if not _listeners:
            for kind in (OpOverload, OpOverloadPacket):
                _patches.enter_context(patch.object(kind, "__call__", _through_listener(kind.__call__)))
        outer, _listeners[thread] = _listeners.get(thread), listener
    try:
        yield
    finally:
        with _patching:
            del _listeners[thread]
            if outer:
                _listeners[thread] = outer
            if not _listeners:
                _patches.close()


def _through_listener(call: Any) -> Any:
    def __call__(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
        listener = _listeners.get(threading.get_ident())
        if listener is None or is_built_in(operator) or is_tracing():
            return call(operator, *args, **kwargs)
        return listener(operator, args, kwargs, functools.partial(call, operator, *args, **kwargs))

    torch._dynamo.eval_frame.skip_code(__call__.__code__)
    return __call__
