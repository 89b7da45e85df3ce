"""Timed work runs alone on its device, across runs too. Untimed work may overlap.

A readers-writer lock from two lock files: the door, which is held while waiting so that timed work is not starved,
and the room. The kernel releases both when a process dies.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from compilewatch.contract.job import Job
from compilewatch.stages.isolation.task import parent


@dataclass(frozen=True)
class _Locks:
    door: int
    room: int

    def enter(self, how: int) -> None:
        parent.tell("waiting")
        fcntl.flock(self.room, fcntl.LOCK_UN)
        fcntl.flock(self.door, fcntl.LOCK_EX)
        fcntl.flock(self.room, how)
        fcntl.flock(self.door, fcntl.LOCK_UN)
        parent.tell("working")


_held: list[_Locks] = []


@contextmanager
def present(job: Job) -> Iterator[None]:
    """Around all work, so that timed work elsewhere can wait for it."""
    door, room = (
        os.open(job.locks / f"{job.device}.{name}", os.O_RDONLY | os.O_CREAT, 0o666) for name in ("door", "room")
    )
    _held.append(_Locks(door, room))
    try:
        _held[-1].enter(fcntl.LOCK_SH)
        yield
    finally:
        _held.pop()
        os.close(door)
        os.close(room)


@contextmanager
def alone() -> Iterator[None]:
    """Around timed work. The wait does not count towards the case's timeout."""
    for locks in _held:
        locks.enter(fcntl.LOCK_EX)
    try:
        yield
    finally:
        for locks in _held:
            fcntl.flock(locks.room, fcntl.LOCK_SH)


def let_the_next_in() -> None:
    """Inside `alone`: whoever waits has a turn, and then we are alone again."""
    for locks in _held:
        locks.enter(fcntl.LOCK_EX)
