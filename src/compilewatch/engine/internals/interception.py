"""Get between a program and its compiled functions."""

import contextlib
import functools
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any
from unittest.mock import patch

import torch
from torch._C._dynamo.eval_frame import set_eval_frame
from torch._dynamo import eval_frame

Function = Callable[..., Any]
Wrapper = Callable[[Function], Function]

_TORCH = f"{Path(torch.__file__).parent}/"
_COMPILE_ENTRY_POINTS = tuple(
    _TORCH + each for each in ("_dynamo/eval_frame.py", "__init__.py", "nn/modules/module.py")
)
_HOOK_TABLES = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_GLOBAL_HOOKS = [vars(torch.nn.modules.module)[f"_global{name}"] for name in _HOOK_TABLES]


def hidden_from_dynamo(function: Function) -> Function:
    """Return a wrapper in which Dynamo compiles nothing, even if it is called from compiled code."""

    def hidden(*args: Any, **kwargs: Any) -> Any:
        prior = set_eval_frame(None)
        try:
            return function(*args, **kwargs)
        finally:
            set_eval_frame(prior)

    return hidden


_HIDDEN_CODE = hidden_from_dynamo(len).__code__


def never_compile(function: Any) -> None:
    """Keep Dynamo from this function itself. That costs nothing per call, but does not cover what it calls."""
    eval_frame.skip_code(function.__code__)


@contextlib.contextmanager
def intercept_compiled_functions(
    wrapper_for: Callable[[Function, dict[str, Any] | None], Wrapper], on_failure: Callable[[Function, Exception], None]
) -> Iterator[None]:
    """Replace each function that torch.compile returns with `wrapper_for(original, settings)(compiled)`.

    Every way to compile comes here, since a compiled module's `forward` is such a function. `settings` has
    torch.compile's arguments. It is None where torch compiles for its own purposes, as `torch.cond` does.
    `on_failure` gets the function and the exception if torch.compile itself raises for the program.
    """
    eval_frame.skip_code(_HIDDEN_CODE)
    optimize = eval_frame.OptimizeContext.__call__

    def on_optimize(context: Any, target: Any) -> Any:
        is_programs = not context.export and not _caller_file().startswith(_TORCH)
        try:
            compiled = optimize(context, target)
        except Exception as error:
            if is_programs and callable(target):
                on_failure(target, error)
            raise
        if type(compiled) is not FunctionType:
            return compiled
        original = eval_frame.innermost_fn(target)
        wrap = wrapper_for(original, _settings(context) if is_programs else None)
        result: Any = hidden_from_dynamo(wrap(compiled))
        # With these attributes, Dynamo unwraps or inlines the result as it would `compiled`.
        functools.update_wrapper(result, compiled)
        vars(result).update(vars(compiled), _torchdynamo_wrapper_id=id(result))
        vars(result).update(_compilewatch_original=original, _compilewatch_wrap=wrap)
        return result

    with (
        patch.object(eval_frame.OptimizeContext, "__call__", hidden_from_dynamo(on_optimize)),
        patch.object(eval_frame.OptimizedModule, "_call_impl", _CallWithGlobalHooks()),
    ):
        yield


class _CallWithGlobalHooks:
    """Makes the global hooks of what `torch.compile(module)` returns a part of the compiled call.

    Those hooks run for that wrapper, and then again for the module inside. Eager has no wrapper.
    """

    def __init__(self) -> None:
        self._call_impl = eval_frame.OptimizedModule._call_impl
        never_compile(_CallWithGlobalHooks.__get__)
        never_compile(hidden_from_dynamo)

    def __get__(self, wrapper: Any, owner: type | None = None) -> Any:
        call = self._call_impl.__get__(wrapper, owner)
        if wrapper is None or not any(_GLOBAL_HOOKS):
            return call
        return hidden_from_dynamo(_with_global_hooks)(wrapper, call)


def _with_global_hooks(wrapper: Any, call: Function) -> Function:
    has_own_hooks = any(getattr(wrapper, name) for name in _HOOK_TABLES)  # eager's module would lack those
    if has_own_hooks or type(wrapper.forward) is not FunctionType or not original_of(wrapper.forward):
        return call
    return hidden_from_dynamo(vars(wrapper.forward)["_compilewatch_wrap"](call))


def is_in_a_hooked_wrapper() -> bool:
    """Return whether there are global module hooks, and a result of `torch.compile(module)` is being called."""
    if not any(_GLOBAL_HOOKS):
        return False
    # A generator in a variable would hold this frame in a cycle, and with it the callers' tensors.
    callers = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]
    return eval_frame.OptimizedModule.__call__.__code__ in callers


@contextlib.contextmanager
def intercept_backward_passes(around: Callable[..., contextlib.AbstractContextManager[Any]]) -> Iterator[None]:
    """Run each backward pass in the context `around(roots, inputs)`. `inputs` are those that it was asked about."""
    run_backward = torch.autograd.graph._engine_run_backward

    def on_backward(roots: Any, *args: Any, **kwargs: Any) -> Any:
        context = hidden_from_dynamo(around)(roots, args[3] if len(args) > 3 else kwargs.get("inputs") or ())
        hidden_from_dynamo(context.__enter__)()
        try:
            result = run_backward(roots, *args, **kwargs)
        except BaseException as error:
            hidden_from_dynamo(context.__exit__)(type(error), error, error.__traceback__)
            raise
        hidden_from_dynamo(context.__exit__)(None, None, None)
        return result

    # Not `hidden_from_dynamo`, which would keep Dynamo from the program's hooks as well.
    for code in (on_backward.__code__, hidden_from_dynamo.__code__):
        eval_frame.skip_code(code)
    with patch.object(torch.autograd, "_engine_run_backward", on_backward):
        yield


def original_of(function: FunctionType) -> Function | None:
    """Return the function that was given to torch.compile, if this is our wrapper around its result."""
    return vars(function).get("_compilewatch_original") if function.__code__ is _HIDDEN_CODE else None


def module_of(original: Function) -> torch.nn.Module | None:
    """Return the module whose call this is, if a module was compiled."""
    if getattr(original, "__name__", None) in ("_call_impl", "_wrapped_call_impl"):
        return getattr(original, "__self__", None)
    return inner if isinstance(inner := without_wrapper(original), torch.nn.Module) else None


def without_wrapper(original: Function) -> Function:
    """Return the module itself, if this is the function in which Dynamo wraps one of torch's own modules."""
    wrapped = inspect.getattr_static(original, "__wrapped__", None)
    is_dynamos = type(original) is FunctionType and original.__code__.co_filename.startswith(f"{_TORCH}_dynamo/")
    return wrapped if is_dynamos and isinstance(wrapped, torch.nn.Module) else original


def as_compile_entry_point(function: Function) -> Function:
    """Return a stand-in for torch.compile that Dynamo leaves alone, even if compiled code calls it."""
    eval_frame.skip_code(function.__code__)
    return function


def compile_in_place(module: torch.nn.Module, compile_: Function, keywords: dict[str, Any]) -> None:
    """Do what `Module.compile` does, with another function than torch.compile."""
    module._compiled_call_impl = compile_(module._call_impl, **keywords)


def with_visible_launches() -> contextlib.AbstractContextManager[Any]:
    """Leave out CUDA graphs and the C++ wrapper, whichever way they are asked for. Both hide kernels from a profile."""
    wrapper = torch._TorchCompileInductorWrapper
    start = wrapper.__init__

    def on_start(self: Any, *args: Any, **kwargs: Any) -> None:
        start(self, *args, **kwargs)
        self.config |= {"triton.cudagraphs": False, "cpp_wrapper": False}

    return patch.object(wrapper, "__init__", on_start)


def use_eager_random_numbers() -> contextlib.AbstractContextManager[Any]:
    from torch._inductor import config

    return config.patch(fallback_random=True)  # type: ignore[no-any-return]


def is_compiler_failure(error: BaseException) -> bool:
    """Return whether the compiler raised this, and not for a fault that eager would have too, such as a wrong shape."""
    exc = torch._dynamo.exc
    return isinstance(error, exc.TorchDynamoException) and not isinstance(error, exc.TorchRuntimeError)


def _caller_file() -> str:
    """Return the file of the code that called torch.compile or `Module.compile`."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith((__file__, *_COMPILE_ENTRY_POINTS)):
        frame = frame.f_back
    return frame.f_code.co_filename


def _settings(context: Any) -> dict[str, Any]:
    backend = context.callback
    while inner := getattr(backend, "_torchdynamo_orig_backend", None):
        backend = inner
    name = getattr(backend, "compiler_name", None) or getattr(backend, "__name__", "inductor")
    options = getattr(backend, "config", None) or {}
    return {"backend": name, "options": dict(options), "dynamic": context._dynamic, "fullgraph": context.fullgraph}
