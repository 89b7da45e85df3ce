"""Keep a replay from doing anything that the program or the outside world could notice."""

import contextlib
import gc
import io
import logging
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any, NoReturn
from unittest.mock import patch

import torch

from compilewatch.engine.internals import replay
from compilewatch.engine.internals.dispatch import OperatorHandler
from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.replay.generators import GeneratorLoan
from compilewatch.engine.replay.refusal import CannotCheck

_SYSTEM_MODULES = frozenset(["posix", "_socket", "_posixsubprocess", "_sqlite3", "_signal", "atexit"])
_HARMLESS_SYSTEM_CALLS = frozenset(
    ["getpid", "getuid", "fspath", "stat", "lstat", "access", "listdir", "getcwd", "cpu_count", "urandom", "uname"]
)
_OUTSIDE_FUNCTIONS = frozenset(["open", "input", "start_new_thread", "start_joinable_thread", "breakpoint"])
_DEFERRED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGCHLD")


class Containment:
    """Follows one replay through Python's profiling hook, and abandons it before it reaches the outside world.

    `before_running` is called with the first frame of each function that is not torch's or Python's own.
    """

    def __init__(self, before_running: Callable[[FrameType], None], generators: GeneratorLoan) -> None:
        self._before_running, self._generators = before_running, generators
        self._seen: set[CodeType] = set()
        self._import: FrameType | None = None  # an import happens only once, so it runs unrestricted
        self._signals: list[tuple[Any, int]] = []
        self._refusal: CannotCheck | None = None
        self.asks_whether_compiled = False  # whether the code may do something else on purpose when it is compiled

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

    def run(self, function: Callable[[], Any]) -> Any:
        if sys.getprofile() is not None:
            raise CannotCheck("a Python profiler is running")
        with _silenced():
            sys.setprofile(self._on_event)
            try:
                return function()
            finally:
                sys.setprofile(None)
                if self._refusal:  # a bare `except` may have swallowed it
                    raise self._refusal

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        try:
            if self._import:
                self._import = None if event == "return" and frame is self._import else self._import
                if frame.f_code.co_name == "<module>" and origin_of_file(frame.f_code.co_filename) is Origin.USER:
                    raise CannotCheck("it imports one of the program's modules for the first time")
            elif event == "call":
                self._on_python_call(frame)
            elif event == "c_call":
                _refuse_if_outside(argument)
                self._generators.before_builtin(argument)
        except CannotCheck as refusal:
            self._refusal = refusal
            raise

    def _on_python_call(self, frame: FrameType) -> None:
        code = frame.f_code
        if code.co_name == "_find_and_load" and code.co_filename.startswith("<frozen importlib"):
            self._import = frame
        elif code.co_name in ("is_compiling", "is_dynamo_compiling") and frame.f_back:
            self.asks_whether_compiled |= origin_of_file(frame.f_back.f_code.co_filename) is not Origin.FOUNDATION
        elif code not in self._seen and origin_of_file(code.co_filename) is not Origin.FOUNDATION:
            if self._signals:
                raise CannotCheck("the program received a signal")
            self._seen.add(code)
            self._generators.before_running(frame)
            self._before_running(frame)


class SignalHandlerError(BaseException):
    """One of the program's signal handlers raised this exception's cause, which must reach the program."""


def _refuse_if_outside(function: Any) -> None:
    module, name, owner = function.__module__, function.__name__, function.__self__
    if module is None:
        if isinstance(owner, io.IOBase | socket.socket) and not isinstance(owner, io.StringIO | io.BytesIO):
            _refuse(f"{type(owner).__name__}.{name}")
    elif name in _OUTSIDE_FUNCTIONS or (module in _SYSTEM_MODULES and name not in _HARMLESS_SYSTEM_CALLS):
        _refuse(name)


def _refuse(call: str) -> NoReturn:
    raise CannotCheck(f"it calls {call}(), whose effect cannot be undone")


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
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


class OperatorGuard:
    """Refuses operators that would reach another rank, or change or differentiate a tensor of the program's."""

    def __init__(self, copies: list[torch.Tensor], generators: GeneratorLoan, run: OperatorHandler) -> None:
        self._copies, self._generators, self._run = copies, generators, run  # `copies` grows while the replay runs
        self._counted = 0
        self._own_storages: set[int] = set()

    def __call__(self, name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        if replay.communicates(operator):
            raise CannotCheck("it communicates with other ranks")
        for tensor in self._copies[self._counted :]:
            self._own_storages.update(replay.storage_ids([tensor, tensor.grad if tensor.is_leaf else None]))
        self._counted = len(self._copies)
        if not self._own_storages.issuperset(
            replay.storage_ids(replay.changed_or_differentiated(operator, args, kwargs))
        ):
            raise CannotCheck("it changes or trains a tensor that could not be copied")
        self._generators.before_operator(operator)
        results = self._run(name, operator, args, kwargs)
        if replay.allocates(operator):
            self._own_storages.update(replay.storage_ids(results if isinstance(results, tuple | list) else [results]))
        return results
