"""Track which runs are in progress, so that a run whose process was killed does not stay `running` for ever.

A run's process holds a lock on a marker file. If a later command finds a marker unlocked, that process has died.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from compilewatch.contract.errors import CompilewatchError, ResumableError, UsageError
from compilewatch.contract.home import Home


@contextlib.contextmanager
def marked(home: Home, run_id: str) -> Iterator[Path]:
    """Create and lock a run's marker file, and yield its path.

    The caller deletes it once the run's end is published. If it is left behind, `recover` publishes the end.
    """
    mark = home.running / run_id
    with contextlib.ExitStack() as stack:
        try:
            with _folder_lock(home):
                fcntl.flock(stack.enter_context(mark.open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"The run {run_id} is still going. Wait for it, or stop it.") from None
        except OSError as error:
            raise ResumableError(f"Cannot write in {home.path}: {error.strerror}.") from error
        yield mark


def offer_to_readers(home: Home, run_id: str) -> None:
    """Ask whoever next reads the database to publish the run's journal first. The marker's size says how much of it."""
    os.truncate(home.running / run_id, home.journal(run_id).stat().st_size)


def recover(home: Home) -> list[str]:
    """Mark runs whose process has died as interrupted.

    Return the ids of those for which that failed, as on a full disk. The next command tries them again.
    """
    failed = []
    for mark in sorted(home.running.glob("[!.]*")):
        try:
            with _folder_lock(home), mark.open() as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _record_end(home, mark.name)
                mark.unlink()
        except (OSError, ResumableError):
            with contextlib.suppress(OSError), mark.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # raises if the run is still going
                failed.append(mark.name)
        except CompilewatchError:
            pass  # a damaged or newer journal, which the command reports when it reads the database
    return failed


def _record_end(home: Home, run_id: str) -> None:
    from compilewatch.contract.records import Result, RunChanged, RunStarted  # slow to import, and seldom needed
    from compilewatch.store import journal
    from compilewatch.store.publish import publish
    from compilewatch.watching.outcome import attached_result

    path, state = home.journal(run_id), None
    unread_programs: set[str] = set()  # such a run cannot be resumed, so what its program logged is stored now
    for record, _ in journal.read(path) if path.exists() else ():
        if isinstance(record, RunStarted) and record.plan.is_attached:
            unread_programs = set(record.plan.cases)
        if isinstance(record, Result):
            unread_programs.discard(record.case_id)
        if isinstance(record, RunStarted | RunChanged):
            state = record.state if isinstance(record, RunChanged) else "running"
    if state is None:
        path.unlink(missing_ok=True)  # not even its first line was written
        return
    if state == "running":
        last_write = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        cause = "its process ended unexpectedly, for example after a kill, a reboot or a fault of the disk"
        results = [attached_result(home, run_id, case_id) for case_id in unread_programs]
        journal.append(path, *results, RunChanged(changed_at=last_write, state="interrupted", detail=cause))
    publish(home)


@contextlib.contextmanager
def _folder_lock(home: Home) -> Iterator[None]:
    home.create()
    home.running.mkdir(exist_ok=True)
    with (home.running / ".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
