"""Keep a replay from doing anything that the program or the outside world could notice."""

import contextlib
import dis
import gc
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any
from unittest.mock import patch

import torch

from compilewatch.engine.internals import distributions
from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.replay import native_code
from compilewatch.engine.replay.generators import GeneratorLoan
from compilewatch.engine.replay.profiling_hook import followed_by
from compilewatch.engine.replay.refusal import CannotCheck, NeedsCopies, NeedsGradients
from compilewatch.engine.replay.tensor_copier import TensorCopier

_DEFERRED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGCHLD")
_ENGINE = f"{Path(__file__).parents[1]}/"
# These hand out a tensor's memory, which can then be changed without any operator.
_EXPOSE_MEMORY = frozenset(["numpy", "_to_dlpack", "_to_dlpack_versioned"])
_USE_GRADIENTS = frozenset(["grad", "_grad", "backward"])
_TELL_A_COPY = frozenset(
    ["id", "hash", "data_ptr", "storage_offset", "untyped_storage", "grad_fn", "_base", "_version", "f_back"]
)


class Containment:
    """Follows one replay through Python's profiling hook, and abandons it before it reaches the outside world.

    `before_running` is called with the first frame of each function that is not torch's or Python's own. `recorded`
    made the tensors that the replay starts from.
    """

    def __init__(
        self, before_running: Callable[[FrameType], None], generators: GeneratorLoan, recorded: TensorCopier
    ) -> None:
        self._before_running, self._generators, self._recorded = before_running, generators, recorded
        self._seen: set[CodeType] = set()
        self._unfollowed: FrameType | None = None  # until it returns, anything is allowed
        self._signals: list[tuple[Any, int]] = []
        self._refusal: CannotCheck | None = None
        self._mentions_gradients = self._may_use_gradients = False
        self.asks_whether_compiled = False  # whether the code may do something else on purpose when it is compiled
        self._may_tell_a_copy = self.uses_distributions = False

    def is_codes_own(self, error: Exception) -> bool:
        """Return whether the code's own Python has raised this, as it would have on the program's own objects."""
        last = error.__traceback__
        assert last
        while last.tb_next:
            last = last.tb_next
        code = last.tb_frame.f_code
        # Some of torch's functions refuse to run under the guard.
        may_be_torchs = isinstance(error, RuntimeError) and dis.opname[code.co_code[last.tb_lasti]] != "RAISE_VARARGS"
        return not (self._may_tell_a_copy or may_be_torchs or origin_of_file(code.co_filename) is Origin.FOUNDATION)

    @contextlib.contextmanager
    def undisturbed(self) -> Iterator[None]:
        """Hold back signal handlers and finalizers. They would see the replay's globals, and their work be undone."""
        is_main, collects = threading.current_thread() is threading.main_thread(), gc.isenabled()
        numbers = [getattr(signal, name) for name in _DEFERRED_SIGNALS] if is_main else []
        handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
        for number in handlers:
            signal.signal(number, lambda number, frame: self._signals.append((handlers[number], number)))
        gc.disable()
        try:
            yield
        finally:
            if collects:
                gc.enable()
            for number, handler in handlers.items():
                signal.signal(number, handler)
            for handler, number in self._signals:
                try:
                    handler(number, sys._getframe())
                except Exception as error:
                    raise SignalHandlerError from error

    @contextlib.contextmanager
    def contained(self, *, runs_only_torch: bool) -> Iterator[None]:
        """Run a block in silence. Unless it `runs_only_torch`, follow each of its calls."""
        with silenced():
            if runs_only_torch:
                yield
                return
            try:
                with followed_by(self._on_event):
                    yield
            finally:
                self._may_use_gradients = True  # whatever follows is our own backward pass
                if self._refusal:  # a bare `except` may have swallowed it
                    raise self._refusal

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        try:
            if self._unfollowed:
                self._unfollowed = None if event == "return" and frame is self._unfollowed else self._unfollowed
                name, file = frame.f_code.co_name, frame.f_code.co_filename
                # `exec` runs a <module> too, as when a library defines a dataclass.
                if name == "<module>" and not file.startswith("<") and origin_of_file(file) is Origin.USER:
                    raise CannotCheck("it imports one of the program's modules for the first time")
            elif event == "call":
                self._on_python_call(frame)
            elif event == "c_call" and not frame.f_code.co_filename.startswith(_ENGINE):
                self._on_native_call(argument)
        except CannotCheck as refusal:
            self._refusal = refusal
            raise

    def _on_native_call(self, function: Any) -> None:
        if not native_code.is_harmless_function(function):
            raise CannotCheck(f"it calls {native_code.name_of(function)}(), whose effect cannot be undone")
        is_on_storage = isinstance(getattr(function, "__self__", None), torch.UntypedStorage)
        changes_storage = is_on_storage and function.__name__.endswith("_")  # `resize_` is no operator
        if (changes_storage or function.__name__ in _EXPOSE_MEMORY) and self._recorded.shared:
            raise NeedsCopies
        self._generators.before_builtin(function)

    def _on_python_call(self, frame: FrameType) -> None:
        code = frame.f_code
        # An import happens only once. torch.compile, which FlexAttention calls, does nothing in a replay.
        is_import = code.co_name == "_find_and_load" and code.co_filename.startswith("<frozen importlib")
        if is_import or (code.co_name == "compile" and code.co_filename == torch.__file__):
            self._unfollowed = frame
        elif code.co_name in ("is_compiling", "is_dynamo_compiling") and frame.f_back:
            self.asks_whether_compiled |= origin_of_file(frame.f_back.f_code.co_filename) is not Origin.FOUNDATION
        elif code not in self._seen:
            self._seen.add(code)
            if not code.co_filename.startswith(_ENGINE):
                self._on_new_code(frame)

    def _on_new_code(self, frame: FrameType) -> None:
        if frame.f_globals.get("__name__") == "ctypes":  # the calls that it makes into C cannot be seen
            raise CannotCheck("it calls a C library through ctypes, whose effect cannot be undone")
        if origin_of_file(frame.f_code.co_filename) is not Origin.FOUNDATION:
            if self._signals:
                raise CannotCheck("the program received a signal")
            self._generators.before_running(frame)
            self._before_running(frame)
            self._may_tell_a_copy |= not _TELL_A_COPY.isdisjoint(frame.f_code.co_names)
        self.uses_distributions |= frame.f_code.co_filename.startswith(distributions.FOLDER)
        self._mentions_gradients |= not _USE_GRADIENTS.isdisjoint(frame.f_code.co_names)
        if self._mentions_gradients and self._recorded.left_out_gradients and not self._may_use_gradients:
            raise NeedsGradients


class SignalHandlerError(BaseException):
    """One of the program's signal handlers raised this exception's cause, which must reach the program."""


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Drop what this thread prints, logs or warns of."""
    thread, handle = threading.get_ident(), logging.Logger.handle

    def handle_unless_replayed(logger: logging.Logger, record: logging.LogRecord) -> None:
        if threading.get_ident() != thread:
            handle(logger, record)

    # `catch_warnings` would make Python forget which warnings it has already shown.
    filters: Any = warnings.filters
    filters.insert(0, ignore := ("ignore", None, Warning, None, 0))
    try:
        with (
            contextlib.redirect_stdout(_MutedFor(thread, sys.stdout)),
            contextlib.redirect_stderr(_MutedFor(thread, sys.stderr)),
            patch.object(logging.Logger, "handle", handle_unless_replayed),
        ):
            yield
    finally:
        filters.remove(ignore)


class _MutedFor:
    """A stream that one thread cannot write to."""

    def __init__(self, thread: int, stream: Any) -> None:
        self._thread, self._stream = thread, stream

    def write(self, text: str) -> Any:
        return len(text) if threading.get_ident() == self._thread else self._stream.write(text)

    def flush(self) -> None:
        if threading.get_ident() != self._thread:
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
