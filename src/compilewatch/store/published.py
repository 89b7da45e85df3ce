"""Compare the journal files with what the database has of them, which is recorded in raw.published."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from duckdb import DuckDBPyConnection

from compilewatch.contract.home import Home
from compilewatch.store.select import Row

RESCUED = ".rescued"  # the suffix of `Home.rescued`
_CHUNK_BYTES = 1 << 20


def sources(home: Home) -> dict[str, Path]:
    """Return the files that the database is built from, by journal name. Rescued rows take their journal's place."""
    return {path.stem: path for path in [*home.journals.rglob("*.jsonl"), *home.journals.glob(f"*{RESCUED}")]}


def entries(database: DuckDBPyConnection) -> dict[str, Row]:
    """Return the rows of raw.published by journal name. Those of an early release have no `digest`."""
    if not database.sql("from duckdb_tables() where schema_name = 'raw' and table_name = 'published'").fetchall():
        return {}
    return {row["journal"]: row for (row,) in database.execute("select published from raw.published").fetchall()}


def unpublished(database: DuckDBPyConnection, journals: Iterable[Path]) -> dict[Path, int]:
    """Return the journals that have new records, each with the number of its bytes that the database already has."""
    done = dict(database.execute("select journal, bytes from raw.published").fetchall())
    offsets = {path: done.get(path.stem, 0) for path in sorted(journals)}
    return {path: offset for path, offset in offsets.items() if path.stat().st_size > offset}


def withdrawn(database: DuckDBPyConnection, home: Home, *, trust_times: bool = True) -> list[str]:
    """Return the names of the journals that were removed, replaced or edited after they were published.

    A file with the same size and time is taken to be unchanged, unless `trust_times` is false.
    """
    paths = sources(home)
    return [
        name
        for name, entry in entries(database).items()
        if name not in paths or not ((trust_times and _is_untouched(paths[name], entry)) or is_in(paths[name], entry))
    ]


def is_behind(database: DuckDBPyConnection, home: Home, *, with_running: bool) -> bool:
    """Return whether the journals have changed since they were published.

    Of a run in progress, only what it has offered counts, and that only `with_running`.
    """
    known = entries(database)
    for name, path in sources(home).items():
        now, entry = path.stat(), known.get(name, {"bytes": 0, "modified_ns": None, "damage": None})
        if (offered := _offered_bytes(home, name)) is not None:
            if with_running and offered > entry["bytes"] and now.st_mtime_ns != entry["modified_ns"]:
                return True
            continue
        if (now.st_size > entry["bytes"] or entry["damage"]) and now.st_mtime_ns != entry["modified_ns"]:
            return True
        # A journal that was put back from a backup may have an old modification time, but not an old change time.
        journal = home.journal(name)
        if path.suffix == RESCUED and journal.exists() and journal.stat().st_ctime_ns >= now.st_mtime_ns:
            return True
    return bool(withdrawn(database, home))


def damaged(database: DuckDBPyConnection, home: Home) -> set[str]:
    """Return the names of the journals that cannot be read whole."""
    rescued = {name for name, path in sources(home).items() if path.suffix == RESCUED}
    return rescued | {name for name, entry in entries(database).items() if entry["damage"]}


def is_in(path: Path, entry: Row) -> bool:
    """Return whether a file begins with the bytes that were published."""
    return path.stat().st_size >= entry["bytes"] and entry.get("digest") == _digest(path, entry["bytes"])


def update_times(database: DuckDBPyConnection, home: Home) -> None:
    """Record the journals' modification times, so that those of a copied home need not be read by every command."""
    times = {name: path.stat().st_mtime_ns for name, path in sources(home).items()}
    recorded = database.execute("select journal, modified_ns from raw.published").fetchall()
    if changed := [{"journal": name, "now": times[name]} for name, then in recorded if times.get(name, then) != then]:
        database.execute(
            "update raw.published set modified_ns = files.now from (select unnest(?, recursive := true)) as files "
            "where published.journal = files.journal",
            [changed],
        )


def row_for(path: Path, size: int) -> Row:
    """Return the row of raw.published for a journal whose first `size` bytes have been loaded."""
    return {"journal": path.stem, "bytes": size, "digest": _digest(path, size), "modified_ns": path.stat().st_mtime_ns}


def _offered_bytes(home: Home, run_id: str) -> int | None:
    """Return what `running.offer_to_readers` has recorded, or None if the run is not in progress."""
    try:
        return (home.running / run_id).stat().st_size
    except OSError:
        return None


def _is_untouched(path: Path, entry: Row) -> bool:
    now = path.stat()
    return (now.st_size, now.st_mtime_ns) == (entry["bytes"], entry.get("modified_ns"))


def _digest(path: Path, size: int) -> str:
    """Return the hash of a file's first `size` bytes."""
    now = path.stat()
    return _cached_digest(path, size, (now.st_mtime_ns, now.st_ctime_ns))


@lru_cache(maxsize=4096)  # a command opens the database many times, and no file of a copied home has its old time
def _cached_digest(path: Path, size: int, times: tuple[int, int]) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(min(_CHUNK_BYTES, size - file.tell())):
            digest.update(chunk)
    return digest.hexdigest()
