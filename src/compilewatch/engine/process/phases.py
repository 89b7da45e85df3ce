"""Mark the phases of a piece of work, so that a failure gets the right status and says where it happened.

A child process also reports each phase to its parent, which then knows where a crash or a hang happened.
"""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from compilewatch.contract.names import Status

COMPILED_PHASE = "compiled"  # the tag of the phases in which a crash or a hang is the compiler's fault
_MAX_DETAIL_LENGTH = 4000
# Most libraries raise a plain RuntimeError, and torch.compile wraps the others, so only the text tells.
_OUT_OF_MEMORY_TEXTS = (
    *("can't allocate memory", "std::bad_alloc", "CUDA out of memory", "CUDA error: out of memory"),
    *("CUDA driver error: out of memory", "Triton Error [CUDA]: out of memory", "_STATUS_ALLOC_FAILED"),
    *("CUDA_ERROR_OUT_OF_MEMORY", "DEVICE_ALLOCATION_FAILED"),
)

_pipe_to_parent: int | None = None  # None outside a child process
_forked_by_model = threading.Event()


class Aborted(Exception):
    """Ends a check or a measurement early, with a status. The message is the `detail` that the user sees."""

    def __init__(self, status: Status, detail: str) -> None:
        super().__init__(detail)
        self.status: Status = status


def connect_to_parent(pipe: int) -> None:
    global _pipe_to_parent
    _pipe_to_parent = pipe
    os.register_at_fork(after_in_child=_forked_by_model.set)


def exit_if_forked() -> None:
    """Exit if the model's code forked this process. Otherwise the number of processes would double with every call."""
    if _forked_by_model.is_set():
        os._exit(0)


def send_to_parent(kind: Literal["phase", "outcome", "waiting", "working"], text: str = "") -> None:
    """Send a one-line message. The time between `waiting` and `working` does not count towards the timeout."""
    exit_if_forked()
    unsent = memoryview(f"{kind} {text}\n".encode(errors="backslashreplace"))
    while unsent and _pipe_to_parent is not None:
        unsent = unsent[os.write(_pipe_to_parent, unsent) :]


@contextmanager
def phase(description: str, status_on_error: Status, tag: str | None = None) -> Iterator[None]:
    """Mark a part of the work, and turn any exception in it into `Aborted` with that status.

    `description` completes "while ..." in the detail of a failure, even of a crash or timeout. `tag` is for code: the
    parent reads it from `ProcessResult.phase_tag`.
    """
    send_to_parent("phase", json.dumps([description, tag]))
    try:
        yield
    except Aborted:
        raise
    except (Exception, SystemExit) as error:
        if ours := own_fault_behind(error):
            raise Aborted("inconclusive", f"while {description}: {shorten_detail(str(ours))}") from error
        status = "oom" if is_out_of_memory(error) else status_on_error
        raise Aborted(status, f"while {description}: {describe_error(error)}") from error


@contextmanager
def own_work(description: str) -> Iterator[None]:
    """Mark work of our own inside a `phase`, so that its failure is not reported as the model's or the compiler's."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Aborted) or is_out_of_memory(error):
            raise
        detail = f"compilewatch itself failed while {description}: {describe_error(error)}"
        raise Aborted("inconclusive", detail) from error


def own_fault_behind(error: BaseException | None) -> BaseException | None:
    """Return the error, or the cause of it, that is marked `is_own_fault`. torch.compile wraps what it catches."""
    seen = set()
    while error is not None and id(error) not in seen:
        if getattr(error, "is_own_fault", False):
            return error
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(text in str(error) for text in _OUT_OF_MEMORY_TEXTS)


def describe_error(error: BaseException) -> str:
    """Return an exception's type and message, shortened, and without Dynamo's advice on logging."""
    text = f"{type(error).__name__}: {error}".partition("\nSet TORCHDYNAMO_VERBOSE")[0].strip()
    return shorten_detail(text).encode(errors="backslashreplace").decode()


def shorten_detail(text: str) -> str:
    half = _MAX_DETAIL_LENGTH // 2
    return text if len(text) <= _MAX_DETAIL_LENGTH else f"{text[:half]}\n[...]\n{text[-half:]}"
