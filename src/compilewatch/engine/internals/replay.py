"""What replaying a program's call needs to know about torch's dispatcher, autograd and generators."""

import contextlib
import functools
import random
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import torch
import torch.utils.checkpoint
from torch.utils import _python_dispatch

_COLLECTIVES = ("c10d", "_c10d_functional", "c10d_functional", "_c10d_functional_autograd", "symm_mem", "fsdp")


def special_context() -> str | None:
    """Return the name of a context that is active now, and that a replay would disturb."""
    contexts = {
        "a backward pass": torch._C._current_graph_task_id() != -1,
        "a torch.func transform": torch._C._functorch.peek_interpreter_stack() is not None,
        "a dispatch mode or a trace": torch._C._len_torch_dispatch_stack() > 0 or torch._C._is_tracing(),
        "torch's profiler": torch._C._autograd._profiler_enabled(),
        "forward-mode differentiation": torch.autograd.forward_ad._current_level >= 0,
        "the capture of a CUDA graph": torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing(),
    }
    return next((name for name, is_active in contexts.items() if is_active), None)


def is_control_flow(error: BaseException) -> bool:
    """Return whether torch raised this on purpose, as activation checkpointing does to end a recomputation early."""
    return isinstance(error, torch.utils.checkpoint._StopRecomputationError)


@contextlib.contextmanager
def below_all_modes(tensor: torch.Tensor) -> Iterator[None]:
    """Work on a tensor without autograd, and unseen by dispatch modes. A subclass still sees its own operators."""
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
    no_modes: Any = torch._C._DisableTorchDispatch if is_plain else _python_dispatch._disable_current_modes
    with torch.inference_mode(False), torch.no_grad(), no_modes():
        yield


def as_intermediate(leaf: torch.Tensor) -> torch.Tensor:
    """Return a tensor with the same memory that autograd takes for the result of an operator."""
    with torch.enable_grad():
        return _Intermediate.apply(leaf)  # type: ignore[no-any-return]


class _Intermediate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, leaf: torch.Tensor) -> torch.Tensor:
        return leaf.data

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        return gradient


def without_saved_tensor_hooks() -> contextlib.AbstractContextManager[Any]:
    """Hide a replay from the program's hooks. Activation checkpointing counts the tensors that are saved."""
    if torch._C._autograd._top_saved_tensors_default_hooks(True) is None:
        return contextlib.nullcontext()
    return torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda tensor: tensor)


@contextlib.contextmanager
def optimizer_scalars_as_tensors() -> Iterator[None]:
    """Make torch's optimizers in this thread keep their step count in a tensor, as they do on purpose when compiled.

    Adam's `1 - beta ** step` then loses several digits in float32. Eager would use Python's floats, and lose none.
    """
    thread, replacements = threading.get_ident(), {"_get_value": lambda step: step, "_stack_if_compiling": torch.stack}

    def choose(original: Any, value: Any) -> Any:
        return (replacements[original.__name__] if threading.get_ident() == thread else original)(value)

    originals = [(each, name, each[name]) for each in _optimizer_globals() for name in replacements if name in each]
    for namespace, name, original in originals:
        namespace[name] = functools.partial(choose, original)
    try:
        yield
    finally:
        for namespace, name, original in originals:
            namespace[name] = original


@functools.cache
def _optimizer_globals() -> list[dict[str, Any]]:
    return [vars(module) for name, module in list(sys.modules.items()) if name.startswith("torch.optim.")]


def will_receive_buffers(parallel: Any) -> bool:
    """Return whether a DistributedDataParallel's next call starts by replacing its buffers with those of rank 0."""
    return bool(parallel.will_sync_module_buffers()) and torch.distributed.get_rank(parallel.process_group) != 0


def communicates(operator: Any) -> bool:
    return operator.namespace in _COLLECTIVES


def allocates(operator: Any) -> bool:
    """Return whether an operator's results have memory of their own. `torch.tensor` shows only as `lift_fresh`."""
    return not operator.is_view or operator is torch.ops.aten.lift_fresh.default


def changed_or_differentiated(operator: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    """Yield the arguments that an operator writes to, and those that autograd would give a gradient."""
    for position, name in _written_arguments(operator):
        value = args[position] if position < len(args) else kwargs.get(name)
        yield from value if isinstance(value, list | tuple) else [value]
    yield from (each for each in args if type(each) is torch.nn.Parameter and each.requires_grad)


@functools.cache
def _written_arguments(operator: Any) -> list[tuple[int, str]]:
    return [
        (position, argument.name)
        for position, argument in enumerate(operator._schema.arguments)
        # Batch norm's schema does not admit that it updates these two.
        if (argument.alias_info and argument.alias_info.is_write) or argument.name in ("running_mean", "running_var")
    ]


def storage_ids(values: Iterable[Any]) -> Iterator[int]:
    """Yield an id for the memory of each ordinary tensor among the values."""
    for value in values:
        if type(value) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(value):
            yield torch._C._storage_address(value)  # type: ignore[attr-defined]


def is_global_generator(value: object) -> bool:
    numpy = sys.modules.get("numpy.random.mtrand")
    generators = [torch.default_generator, *torch.cuda.default_generators, random.random.__self__]  # type: ignore[attr-defined]
    return any(value is each for each in [*generators, numpy and numpy._rand])


def is_older_than(node: Any, number: int) -> bool:
    """Return whether an autograd node was made before the one with this number, or stands for a leaf."""
    return hasattr(node, "variable") or bool(node._sequence_nr() < number)


def has_hooks(tensor: torch.Tensor) -> bool:
    return bool(tensor._backward_hooks)


def is_whole_backward_pass() -> bool:
    """Return whether the running backward pass computes all gradients, unlike `torch.autograd.grad`."""
    return bool(torch.autograd._is_checkpoint_valid())


def after_backward_pass(function: Any) -> None:
    torch.autograd.Variable._execution_engine.queue_callback(function)


def uses_compiled_autograd() -> bool:
    return bool(torch._dynamo.config.compiled_autograd or torch._dynamo.compiled_autograd.compiled_autograd_enabled)
