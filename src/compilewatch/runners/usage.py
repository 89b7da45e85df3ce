"""Record which images and environments were used when, and lock those in use. `prune` relies on both."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from compilewatch.contract.home import Home
from compilewatch.runners.cache import cache_folder, short_hash

# These words are stored in the cache. A "system image" is the layer under an "image", and an "environment" is a venv
# that we created. A "given interpreter" belongs to the user, so only its toolchain folder may be removed.
EntryKind = Literal["image", "system image", "environment", "given interpreter"]


@dataclass(frozen=True)
class CacheEntry:
    """An image or an interpreter that a run has used."""

    kind: EntryKind
    name: str  # an image's tag or an interpreter's path
    toolchain: Path | None
    last_used: float
    record: Path  # the file that holds these fields; runs lock it, and its modification time is `last_used`


class UsageLocks:
    """The cache entries that one runner is using. `prune` leaves them alone until `close` is called."""

    def __init__(self) -> None:
        self._files = contextlib.ExitStack()

    def acquire(self, kind: EntryKind, name: str, toolchain: Path | None = None) -> None:
        """Take a shared lock on an entry, and record that it was used now."""
        record = cache_folder("used") / f"{short_hash(name, toolchain if kind == 'given interpreter' else None)}.json"
        file = self._files.enter_context(os.fdopen(os.open(record, os.O_RDWR | os.O_CREAT, 0o666), "r+"))
        fcntl.flock(file, fcntl.LOCK_SH)
        if toolchain or not file.read():
            file.seek(0)
            file.write(json.dumps([kind, name, toolchain and str(toolchain)]))
            file.truncate()
            file.flush()
        record.touch()

    def close(self) -> None:
        self._files.close()


def all_entries() -> list[CacheEntry]:
    """Return all the entries, the most recently used first."""
    entries = []
    for record in cache_folder("used").glob("*.json"):
        with contextlib.suppress(ValueError):  # the record of a pruned entry is empty
            kind, name, toolchain = json.loads(record.read_text())
            entries.append(CacheEntry(kind, name, toolchain and Path(toolchain), record.stat().st_mtime, record))
    return sorted(entries, key=lambda entry: -entry.last_used)


@contextlib.contextmanager
def unless_in_use(entry: CacheEntry) -> Iterator[bool]:
    """Yield whether the entry is unused. If it is, no run can start using it before the block ends."""
    with entry.record.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True


def register_home(home: Home) -> None:
    """Record that a home uses this cache, so that pruning for another home keeps what this one needs."""
    with contextlib.suppress(OSError):
        (cache_folder("homes") / short_hash(home.path)).write_text(str(home.path))


def registered_homes() -> list[Home]:
    return [Home(Path(file.read_text())) for file in cache_folder("homes").iterdir()]


def known_homes() -> list[Home]:
    """Return the registered homes that still have results."""
    return [home for home in registered_homes() if home.journals.exists()]
