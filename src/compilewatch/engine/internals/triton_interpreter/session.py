"""Turn the interpreter on and off."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

from torch._inductor import compile_fx
from torch._inductor.codegen.cpp_template import CppTemplate
from torch._inductor.output_code import CompiledFxGraph
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

from compilewatch.engine.internals.triton_interpreter.as_h100 import deciding_as_for_h100
from compilewatch.engine.internals.triton_interpreter.gaps import InterpreterGap, is_beyond_the_imitation
from compilewatch.engine.internals.triton_interpreter.kernels import compile_for_h100, launch_interpreted


@contextlib.contextmanager
def triton_interpreter() -> Iterator[None]:
    """In this context, Inductor generates an H100's kernels for CPU tensors, and Triton's interpreter runs them.

    TRITON_INTERPRET is not used. It must be set before Triton is imported, and then no kernel can be compiled.
    """
    if hasattr(CachingAutotuner, "is_interpreted"):
        yield
        return
    with (
        patch.object(CachingAutotuner, "is_interpreted", True, create=True),
        patch.object(CachingAutotuner, "precompile", compile_for_h100),
        patch.object(CachingAutotuner, "run", launch_interpreted),
        patch.object(compile_fx, "fx_codegen_and_compile", _owning_up(compile_fx.fx_codegen_and_compile)),
        patch.object(CompiledFxGraph, "__call__", _owning_up(CompiledFxGraph.__call__)),
        patch.object(CppTemplate, "generate", _refuse_template),
        deciding_as_for_h100(),
    ):
        yield


def _owning_up(original: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function with those of its errors marked as ours that only the lack of a GPU brings about."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return original(*args, **kwargs)
        except Exception as error:
            if is_beyond_the_imitation(error):
                reason = f"{type(error).__name__}: {error}".partition("\n")[0]
                raise InterpreterGap(f"Inductor needs a real GPU for this graph ({reason})") from error
            raise

    return call


def _refuse_template(template: Any, **_: Any) -> None:
    raise InterpreterGap(f"it takes a GPU to choose a Triton template, in place of {type(template).__name__}")
