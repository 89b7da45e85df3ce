"""Publish results.duckdb from the journal.

The database is copied, the copy is updated, and then it is renamed over the original. So a reader never blocks an
update, and never sees half of one.
"""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import duckdb
from filelock import FileLock
from pydantic_core import to_json

from compilewatch.contract.errors import ResumableError
from compilewatch.contract.home import Home
from compilewatch.progress_bar import working
from compilewatch.store import journal, kept_ids, published, rescue, schema, updates
from compilewatch.store.damage import is_unreadable, warn
from compilewatch.store.rows import rows_of
from compilewatch.store.select import Row

# Files written this way open in every client from DuckDB 1.4 on.
_STORAGE = "v1.4.0"
_LARGEST_ROW_BYTES = 256 << 20
_JOURNAL_BYTES_AT_ONCE = 32 << 20
_MEMORY_LIMIT = "1000MB"  # past this, DuckDB spills to disk


def publish(home: Home, *, rebuild: bool = False) -> None:
    """Make the database agree with the journals. One that is missing, outdated or damaged is rebuilt."""
    try:
        home.create()
        with (
            working("Updating the database"),
            FileLock(home.path / "publish.lock"),
            tempfile.TemporaryDirectory(".publishing", dir=home.path) as folder,
        ):
            for abandoned in set(home.path.glob("*.publishing")) - {Path(folder)}:
                shutil.rmtree(abandoned, ignore_errors=True)
            draft = Path(folder) / home.database.name
            if home.database.exists():
                shutil.copyfile(home.database, draft)
                if not _save_what_only_it_has(draft, home, rebuild=rebuild) or rebuild:
                    _discard(draft)
            rescue.follow_journals(home)
            try:
                _update(draft, home)
            except (schema.OutdatedError, duckdb.Error) as error:
                if not (isinstance(error, schema.OutdatedError) or is_unreadable(error)):
                    raise
                _discard(draft)
                _update(draft, home)
            _swap(draft, home.database)
    except (OSError, duckdb.IOException) as error:
        raise ResumableError(f"Cannot write {home.database}: {error}") from error


def connect(draft: Path) -> duckdb.DuckDBPyConnection:
    """Open a copy of the database for writing. The published file is never opened this way."""
    database = duckdb.connect(draft, config={"storage_compatibility_version": _STORAGE, "memory_limit": _MEMORY_LIMIT})
    database.execute("set enable_progress_bar = false")
    return database


def load_records(database: duckdb.DuckDBPyConnection, offsets: dict[Path, int], folder: Path) -> list[str]:
    """Add these journals' records to the raw tables, and return the names of those that had any.

    `folder` takes temporary files.
    """
    files, grown = _write_rows(offsets, folder)
    for table, path in files.items():
        _insert_file(database, table, path)
    return grown


def _save_what_only_it_has(draft: Path, home: Home, *, rebuild: bool) -> bool:
    """Take from the database the rows and ids that the journals do not give. Return False if it is too damaged."""
    try:
        with connect(draft) as database:
            # A rebuild reads every journal again, so it must also notice damage that left a file's time as it was.
            rescue.rescue(database, home, trust_times=schema.is_current(database) and not rebuild)
            if published.entries(database):
                kept_ids.note_published(database, draft.parent)
    except duckdb.Error as error:
        if not is_unreadable(error):
            raise
        # Nobody can tell whether it has more than the journals, so it is not thrown away.
        names = (home.path / f"results.damaged-{number}.duckdb" for number in itertools.count(1))
        kept = draft.replace(next(name for name in names if not name.exists()))
        warn(f"{home.database} is damaged, and is rebuilt from the journal. The damaged file is kept as {kept.name}.")
        return False
    return True


def _discard(draft: Path) -> None:
    for leftover in draft.parent.glob(f"{draft.name}*"):
        if leftover.is_file():
            leftover.unlink()


def _update(draft: Path, home: Home) -> None:
    with connect(draft) as database:
        database.begin()  # one transaction, so that the log is not synced after each statement
        schema.upgrade(database)
        kept_ids.load(database, home, draft.parent)
        updates.load_ids(database)
        if withdrawn := published.withdrawn(database, home):
            updates.forget(database, withdrawn, home.notes.stem)
        published.update_times(database, home)
        database.execute("update raw.published set damage = null where damage is not null")  # it is read again below
        database.commit()
        unpublished = published.unpublished(database, published.sources(home).values())
        with working("Loading the journals", len(unpublished)) as work:
            for offsets in _portions(unpublished):
                database.begin()
                updates.summarize(database, load_records(database, offsets, draft.parent))
                database.commit()
                work.reach(work.done + len(offsets))
        updates.judge(database)
        updates.keep_ids(database)
        updates.match_acceptances(database)
        kept_ids.save(database, home)


def _portions(offsets: dict[Path, int]) -> Iterator[dict[Path, int]]:
    """Split the journals into groups, so that rebuilding a long history needs little memory and temporary space."""
    portion, size = {}, 0
    for path, offset in offsets.items():
        portion[path] = offset
        size += path.stat().st_size - offset
        if size > _JOURNAL_BYTES_AT_ONCE:
            yield portion
            portion, size = {}, 0
    if portion:
        yield portion


def _write_rows(offsets: dict[Path, int], folder: Path) -> tuple[dict[str, Path], list[str]]:
    """Write one JSON Lines file per table. DuckDB reads a file far faster than it takes rows from Python.

    Return the files by table, and the names of the journals that had rows.
    """
    files: dict[str, BinaryIO] = {}
    grown = []
    with ExitStack() as stack:

        def write(table: str, row: object) -> None:
            if table not in files:
                files[table] = stack.enter_context((folder / f"{table}.jsonl").open("wb"))
            files[table].write(to_json(row) + b"\n")

        for path, start in offsets.items():
            end, damage = start, None
            try:
                for table, row, after in _read_rows(path, start):
                    write(table, row)
                    end = after
            except journal.DamagedError as error:  # one bad journal must not keep the others from being published
                damage = str(error)
            write("raw.published", published.row_for(path, end) | {"damage": damage})
            if end > start:
                grown.append(path.stem)
    return {table: Path(file.name) for table, file in files.items()}, grown


def _read_rows(path: Path, offset: int) -> Iterator[tuple[str, Row, int]]:
    """Yield each row from byte `offset` on, with its table and the offset after its record."""
    if path.suffix == published.RESCUED:
        yield from rescue.read_rescued(path, offset)
        return
    for record, end in journal.read(path, offset):
        for table, row in rows_of(path.stem, record, end):
            yield f"raw.{table}", row, end


def _insert_file(database: duckdb.DuckDBPyConnection, table: str, path: Path) -> None:
    columns = {name: kind for name, kind, *_ in database.execute(f"describe {table}").fetchall()}
    verb = "insert or replace" if table == "raw.published" else "insert"
    database.execute(
        f"{verb} into {table} from read_ndjson(?, columns = ?, maximum_object_size = ?)",
        [str(path), columns, min(_LARGEST_ROW_BYTES, path.stat().st_size + (1 << 20))],
    )


def _swap(draft: Path, target: Path) -> None:
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    # A log left by someone who wrote to the old file would make the new one unopenable.
    draft.chmod(0o444)
    target.with_name(target.name + ".wal").unlink(missing_ok=True)
    draft.replace(target)
