"""Run the Triton kernels that Inductor would generate for an H100 on a CPU, under Triton's interpreter.

    session.py     turns it on: start reading there
    as_h100.py     makes Inductor decide for CPU tensors as it does for a GPU's
    thresholds.py  gives small tensors the kernels of large ones
    kernels.py     compiles each kernel for the real architecture, and launches it in the interpreter
    language.py    runs a kernel's Python as Triton's compiler reads it
    arithmetic.py  the operations that the interpreter lacks, or gets wrong
    gaps.py        tells our failures from the compiler's
    memory.py      keeps loads and stores inside the kernel's arguments

Those modules import Triton and numpy, and this one does not. Scripts copy them; see scripts/copy_source.py.
"""

import contextlib
import importlib
from typing import Any

import torch

SESSION = f"{__name__}.session:triton_interpreter"
LOWER_THRESHOLDS = f"{__name__}.thresholds:lower_thresholds"
_OLDEST_TORCH, _OLDEST_TRITON = (2, 11), (3, 6)
_until_exit = contextlib.ExitStack()


def unavailable_reason() -> str | None:
    """Return a message for the user if this environment cannot run the interpreter."""
    if _release(torch.__version__) < _OLDEST_TORCH:
        return f"Triton's interpreter needs torch 2.11 or later, and this is {torch.__version__}"
    if torch.version.hip:
        return "Triton's interpreter imitates an NVIDIA GPU, and this torch is built for ROCm"
    for package in ("triton", "numpy"):
        try:
            importlib.import_module(package)
        except ImportError:
            advice = ". PyPI's torch for Linux brings it, and needs no GPU" if package == "triton" else ""
            return f"Triton's interpreter needs {package}, which is not installed{advice}"
    if _release(version := importlib.import_module("triton").__version__) < _OLDEST_TRITON:
        return f"Triton's interpreter needs Triton 3.6 or later, and this is {version}"
    return None


def interpreting() -> contextlib.AbstractContextManager[Any]:
    """Return a context in which Inductor generates Triton kernels for CPU tensors, and they are interpreted."""
    from compilewatch.engine.internals.triton_interpreter.session import triton_interpreter

    return triton_interpreter()


def as_for_large_tensors() -> contextlib.AbstractContextManager[Any]:
    """Return a context in which small tensors get the kernels of large ones."""
    from compilewatch.engine.internals.triton_interpreter.thresholds import lower_thresholds

    return lower_thresholds()


def start_interpreting(*, lowers_thresholds: bool = False) -> None:
    """Interpret for the rest of this process, or of the `interpreting` context that it is in."""
    _until_exit.enter_context(interpreting())
    if lowers_thresholds:
        _until_exit.enter_context(as_for_large_tensors())


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2])
