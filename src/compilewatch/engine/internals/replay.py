"""What replaying a program's call needs to know about torch's contexts, tensors and generators."""

import contextlib
import functools
import random
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch
import torch.utils.checkpoint
from torch.autograd import forward_ad
from torch.utils import _python_dispatch

from compilewatch.engine.internals.tensor_kinds import only_overrides_functions, wrapped_tensors


def special_context() -> str | None:
    """Return the name of a context that is active now, and that a replay would disturb."""
    contexts = {
        "a torch.func transform": torch._C._functorch.peek_interpreter_stack() is not None,
        "a dispatch mode or a trace": torch._C._len_torch_dispatch_stack() > 0 or torch._C._is_tracing(),
        "torch's profiler": torch._C._autograd._profiler_enabled(),
        "the capture of a CUDA graph": is_capturing_cuda_graph(),
    }
    return next((name for name, is_active in contexts.items() if is_active), None)


def can_read_values() -> bool:
    """Return False inside a torch.func transform, whose tensors hold a batch, and while a CUDA graph is captured."""
    return torch._C._functorch.peek_interpreter_stack() is None and not is_capturing_cuda_graph()


def custom_operator_called_by(frame: FrameType) -> str | None:
    """Return the operator's name, if this frame is the call of one that is not torch's own."""
    if frame.f_code.co_name != "__call__" or frame.f_globals is not vars(torch._ops):
        return None
    operator = frame.f_locals.get("self")
    is_operator = isinstance(operator, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
    return str(operator) if is_operator and not str(operator).startswith(("aten.", "prims.", "profiler.")) else None


def is_control_flow(error: BaseException) -> bool:
    """Return whether torch raised this on purpose, as activation checkpointing does to end a recomputation early."""
    return isinstance(error, torch.utils.checkpoint._StopRecomputationError)


@contextlib.contextmanager
def below_all_modes(tensor: torch.Tensor) -> Iterator[None]:
    """Work on a tensor without autograd, and unseen by dispatch modes. A subclass still sees its own operators."""
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
    no_modes: Any = torch._C._DisableTorchDispatch if is_plain else _python_dispatch._disable_current_modes
    unseen: Any = torch._C.DisableTorchFunctionSubclass if only_overrides_functions(tensor) else contextlib.nullcontext
    with torch.inference_mode(False), torch.no_grad(), no_modes(), unseen():
        yield


def as_subclass(tensor: torch.Tensor, kind: type[torch.Tensor]) -> torch.Tensor:
    """Return a leaf of another class with the same memory. None of that class's code runs."""
    return torch.Tensor._make_subclass(kind, tensor)


def as_intermediate(leaf: torch.Tensor) -> torch.Tensor:
    """Return a tensor with the same memory that autograd takes for the result of an operator."""
    with torch.enable_grad():
        return _Intermediate.apply(leaf)  # type: ignore[no-any-return]


class _Intermediate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, leaf: torch.Tensor) -> torch.Tensor:
        return as_subclass(leaf.data, type(leaf)) if only_overrides_functions(leaf) else leaf.data

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        return gradient


def will_receive_buffers(parallel: Any) -> bool:
    """Return whether a DistributedDataParallel's next call starts by replacing its buffers with those of rank 0."""
    return bool(parallel.will_sync_module_buffers()) and torch.distributed.get_rank(parallel.process_group) != 0


def is_global_generator(value: object) -> bool:
    numpy = sys.modules.get("numpy.random.mtrand")
    generators = [torch.default_generator, *torch.cuda.default_generators, random.random.__self__]  # type: ignore[attr-defined]
    return any(value is each for each in [*generators, numpy and numpy._rand])


def is_capturing_cuda_graph() -> bool:
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


def tangent_of(tensor: torch.Tensor) -> torch.Tensor | None:
    """Return a tensor's tangent, if forward-mode differentiation is on and it has one."""
    return forward_ad.unpack_dual(tensor).tangent if forward_ad._current_level >= 0 else None


def storage_id(tensor: object) -> int | None:
    """Return an id for an ordinary tensor's memory. It stays the same when FSDP frees and refills that memory."""
    if type(tensor) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(tensor):  # type: ignore[arg-type]
        return int(torch._C._storage_address(tensor))  # type: ignore[attr-defined]
    return None


def rewrap(tensor: torch.Tensor, change: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor | None:
    """Return a wrapper subclass, such as a DTensor, around its changed parts. Return None for any other tensor."""
    if not _python_dispatch.is_traceable_wrapper_subclass(tensor):
        return None
    wrapper: Any = tensor
    names, context = wrapper.__tensor_flatten__()
    parts = {name: change(part) if torch.is_tensor(part := getattr(tensor, name)) else part for name in names}
    return type(wrapper).__tensor_unflatten__(parts, context, tensor.size(), tensor.stride())


def when_ready(tensor: Any) -> Any:
    """Return the tensor. If a collective is still filling it in, wait for that."""
    for part in wrapped_tensors(tensor):
        when_ready(part)
    return tensor.trigger_wait() if type(tensor).__name__ == "AsyncCollectiveTensor" else tensor


def is_dynamos_attribute(name: str) -> bool:
    """Return whether Dynamo sets attributes of this name on the program's objects for its own use."""
    return name.startswith(("_dynamo", "_torchdynamo", "_is_torch_compile", "_compiled_call_impl"))


@contextlib.contextmanager
def torch_as_when_compiled() -> Iterator[None]:
    """Make torch's own code in this thread take the paths that it takes on purpose when it is compiled.

    An optimizer then keeps its step count in a tensor, and Adam's `1 - beta ** step` loses several digits in float32.
    `nn.TransformerEncoder` leaves its fast path, which gives zeros at the padded positions.
    """
    thread = threading.get_ident()
    replacements: dict[str, Callable[..., Any]] = {
        "_get_value": lambda step: step,
        "_stack_if_compiling": torch.stack,
        "get_fastpath_enabled": lambda: False,
    }

    def choose(name: str, original: Any, *args: Any) -> Any:
        return (replacements[name] if threading.get_ident() == thread else original)(*args)

    originals = [(each, name, each[name]) for each in _torchs_globals() for name in replacements if name in each]
    for namespace, name, original in originals:
        namespace[name] = functools.partial(choose, name, original)
    try:
        yield
    finally:
        for namespace, name, original in originals:
            namespace[name] = original


@functools.cache
def _torchs_globals() -> list[dict[str, Any]]:
    optimizers = [module for name, module in list(sys.modules.items()) if name.startswith("torch.optim.")]
    return [vars(module) for module in (*optimizers, torch.backends.mha)]
