"""A readers-writer lock on a device, across all runs on the machine. Timed work runs alone; other work may overlap.

It is built from two lock files. The main one is held, shared or exclusive, during the work. The queue lock is held
while waiting for the main one, so that a stream of shared holders cannot starve timed work. The kernel releases both
when a process dies.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from compilewatch.engine.process.phases import send_to_parent

_open_locks: list[tuple[int, int]] = []  # the queue and main file descriptors of each enclosing `shared`


@contextmanager
def shared(folder: Path, name: str) -> Iterator[None]:
    """Hold a device's lock together with others. All work is done inside this, so that timed work can wait for it."""
    # The files keep these endings, so that runs of different releases exclude each other.
    paths = folder / f"{name}.door", folder / f"{name}.room"
    queue, main = (os.open(path, os.O_RDONLY | os.O_CREAT, 0o666) for path in paths)
    _open_locks.append((queue, main))
    try:
        _acquire(queue, main, fcntl.LOCK_SH)
        yield
    finally:
        for descriptor in _open_locks.pop():
            os.close(descriptor)


@contextmanager
def exclusive(*, then_queue: bool = False) -> Iterator[None]:
    """Hold the lock alone, inside `shared`. The wait does not count towards the case's timeout.

    With `then_queue`, other timed work that is waiting goes first afterwards. What the cases do next then overlaps.
    """
    requeue_exclusive()
    try:
        yield
    finally:
        for _, main in _open_locks:
            fcntl.flock(main, fcntl.LOCK_SH)
    if then_queue:
        _requeue(fcntl.LOCK_SH)


def requeue_exclusive() -> None:
    """Release the lock, let any waiting process go first, and then hold it alone."""
    _requeue(fcntl.LOCK_EX)


def _requeue(operation: int) -> None:
    for _, main in _open_locks:  # all of them first, or two cases that each use several GPUs could deadlock
        fcntl.flock(main, fcntl.LOCK_UN)
    for queue, main in _open_locks:
        _acquire(queue, main, operation)


def _acquire(queue: int, main: int, operation: int) -> None:
    send_to_parent("waiting")
    fcntl.flock(queue, fcntl.LOCK_EX)
    fcntl.flock(main, operation)
    fcntl.flock(queue, fcntl.LOCK_UN)
    send_to_parent("working")
