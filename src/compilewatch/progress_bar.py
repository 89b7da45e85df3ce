"""Show how far slow work has come: a bar on a terminal, and plain lines in a log. Quick work shows nothing."""

import contextlib
import importlib.util
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")

DELAY_VARIABLE = "COMPILEWATCH_PROGRESS_DELAY"
_DELAY_SECONDS = 2.0
_REDRAW_SECONDS = 1.0  # seldom enough not to disturb timing
_LINE_SECONDS = 5.0  # between the first lines in a log; the gap then doubles,
_LONGEST_LINE_SECONDS = 120.0  # up to this
_SILENCE_SECONDS = 20.0


@dataclass(eq=False)
class Work:
    """One piece of work. `total` is None if nobody can tell how much there is."""

    title: str
    total: float | None = None
    is_announced: bool = False  # whether it prints lines of its own, so that a log needs ours only after a long silence
    done: float = 0
    started: float = field(default_factory=time.monotonic)
    thread: int = field(default_factory=threading.get_ident)
    _advanced: float = 0

    def reach(self, done: float) -> None:
        if done != self.done:
            self.done, self._advanced = done, time.monotonic()

    def status(self) -> str:
        """Return the share that is done and the time left, or only the time so far if there is no estimate."""
        now = time.monotonic()
        so_far = f"{_duration(now - self.started)} so far"
        if not (self.total and self.done):
            return so_far
        left = self.started + (self._advanced - self.started) * self.total / self.done - now
        return f"{min(self.done / self.total, 1):.0%}, " + (f"about {_duration(left)} left" if left > 0 else so_far)


_active: list[Work] = []  # the last is shown
_lock = threading.RLock()
_ending = contextlib.ExitStack()  # stops the thread that shows them


@contextlib.contextmanager
def working(title: str, total: float | None = None, *, is_announced: bool = False) -> Iterator[Work]:
    """Show the block's progress once it is slow. It must not write to standard output.

    If blocks are nested, the innermost is shown, and the delay counts from the start of the outermost.
    """
    work = Work(title, total, is_announced)
    with _lock:
        _active.append(work)
        if len(_active) == 1:
            ended = threading.Event()
            thread = threading.Thread(target=_show, args=[ended], daemon=True)
            thread.start()
            _ending.callback(thread.join)
            _ending.callback(ended.set)
    try:
        yield work
    finally:
        if work in _active:
            _end(work)


def _end(work: Work) -> None:
    with _lock:
        # After an error, a generator that was left unfinished may still be inside its block.
        for inner in _active[_active.index(work) :]:
            if inner.thread == work.thread:
                _active.remove(inner)
        if not _active:
            _ending.close()


def counting(title: str, items: Iterable[T], total: int) -> Iterator[T]:
    """Yield the items, and show how many of them are done."""
    with working(title, total) as work:
        for done, item in enumerate(items, 1):
            yield item
            work.reach(done)


def _show(ended: threading.Event) -> None:
    if ended.wait(min(_delay(), threading.TIMEOUT_MAX)):
        return
    # A kit runs without rich.
    has_bar = sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and importlib.util.find_spec("rich")
    with contextlib.suppress(OSError, ValueError), _bar() if has_bar else _lines() as draw:  # it may be full or closed
        while True:
            for work in _active[-1:]:
                draw(work)
            if ended.wait(_REDRAW_SECONDS):
                return


def _delay() -> float:
    try:
        return float(os.environ[DELAY_VARIABLE])
    except (KeyError, ValueError):
        return _DELAY_SECONDS


@contextlib.contextmanager
def _bar() -> Iterator[Callable[[Work], None]]:
    """Keep a bar on the last line. Meanwhile, rich puts whatever else goes to standard error above it."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(30), TextColumn("{task.fields[status]}")
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False) as bar:
        console.show_cursor()  # a killed process could not bring it back
        task = bar.add_task("", status="", visible=False)

        def draw(work: Work) -> None:
            bar.tasks[0].total = work.total  # `update` takes None for "as before"
            bar.update(
                task, description=work.title, completed=work.done, status=work.status(), visible=True, refresh=True
            )

        yield draw


@contextlib.contextmanager
def _lines() -> Iterator[Callable[[Work], None]]:
    due, gap = 0.0, _LINE_SECONDS

    def draw(work: Work) -> None:
        nonlocal due, gap
        # A quick step of a long run needs no line.
        began = min((each.started for each in _active[:] if not each.is_announced), default=work.started)
        wait = _SILENCE_SECONDS if work.is_announced else _delay()
        if time.monotonic() >= max(due, began + wait):
            sys.stderr.write(f"  {work.title}: {work.status()}\n")
            sys.stderr.flush()
            due, gap = time.monotonic() + gap, min(2 * gap, _LONGEST_LINE_SECONDS)

    yield draw


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
