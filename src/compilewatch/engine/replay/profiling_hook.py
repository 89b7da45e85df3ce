"""Follow a replay's calls through Python's profiling hook, and pause that for work of our own."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from compilewatch.engine.replay.refusal import CannotCheck


class _ThreadState(threading.local):
    hook: Callable[..., Any] | None = None


_thread = _ThreadState()


@contextlib.contextmanager
def followed_by(hook: Callable[..., Any]) -> Iterator[None]:
    if sys.getprofile() is not None:
        raise CannotCheck("a Python profiler is running")
    _thread.hook = hook
    sys.setprofile(hook)
    try:
        yield
    finally:
        sys.setprofile(None)
        _thread.hook = None


@contextlib.contextmanager
def unfollowed() -> Iterator[None]:
    """Let a block inside a replay do as it likes. It must be known to be harmless."""
    is_followed = _thread.hook is not None and sys.getprofile() is _thread.hook
    if is_followed:
        sys.setprofile(None)
    try:
        yield
    finally:
        if is_followed:
            sys.setprofile(_thread.hook)
