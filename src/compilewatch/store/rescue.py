"""Save what only the database has, before it is updated from journals that were cut, damaged or deleted.

A run's rows go to a file beside its journal, and are published from there. So a backup of `journal/` still holds
everything, and the database can still be rebuilt. The file is removed once the journal is whole again.
"""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from duckdb import DuckDBPyConnection

from compilewatch.contract.home import Home
from compilewatch.contract.records import RegressionAccepted
from compilewatch.store import journal, published
from compilewatch.store.damage import warn
from compilewatch.store.rows import rows_of
from compilewatch.store.select import Row

_Rows = list[tuple[str, Row]]  # each with the name of its table
_RUNS_AT_ONCE = 50  # bounds the memory that a long history needs
# Old runs' samples are deleted, so their summary in staging.timings cannot be worked out again.
_TABLES = """
    select schema_name || '.' || table_name from duckdb_columns() semi join duckdb_tables() using (table_oid)
    where column_name = 'run_id' and (schema_name = 'raw' or table_name = 'timings')
    order by all
"""
_DERIVED_FOR_IMPORTS = ("raw.cases", "raw.planned", "raw.results")
_TIMINGS = "staging.timings"


def rescue(database: DuckDBPyConnection, home: Home, *, trust_times: bool) -> None:
    """Save the rows that their journals no longer give, unless they were retracted. The database may be an old one."""
    entries, changed = published.entries(database), published.withdrawn(database, home, trust_times=trust_times)
    if home.notes.stem in changed:
        changed.remove(home.notes.stem)
        _restore_notes(database, home)
    changed = [name for name in changed if not _was_retracted(home, name, entries[name])]
    rescued = []
    for start in range(0, len(changed), _RUNS_AT_ONCE):
        for run_id, rows in _stored_rows(database, changed[start : start + _RUNS_AT_ONCE]).items():
            if _lacks(_journal_rows(home.journal(run_id)), rows):
                _write(home.rescued(run_id), rows)
                rescued.append(run_id)
    if rescued:
        first, more = rescued[0], f", and so are {len(rescued) - 1} more" if rescued[1:] else ""
        warn(
            f"the journal {home.journal(first)} is damaged, cut short or gone{more}. No result is lost: "
            f"they were saved from the database to {home.rescued(first).name} beside it. To resume, confirm or bisect "
            f"the run, put its journal back from a backup. To remove it: compilewatch retract {first}"
        )


def follow_journals(home: Home) -> None:
    """Add to the rescued rows what their journals have gained, and go back to each journal that is whole again."""
    for path in home.journals.glob(f"*{published.RESCUED}"):
        rows, now = [], _journal_rows(home.journal(path.stem))
        if not now:
            path.touch()  # tells `published.is_behind` that the journal has been looked at
            continue
        with suppress(journal.DamagedError):  # publishing reports it
            rows = [(table, row) for table, row, _ in read_rescued(path)]
        if rows and not _lacks(now, rows):
            path.unlink()
        elif rows and (gained := _gained(rows, now)):
            _write(path, rows + gained)
        else:
            path.touch()


def read_rescued(path: Path, offset: int = 0) -> Iterator[tuple[str, Row, int]]:
    """Yield each rescued row from byte `offset` on, with its table and the offset of the next."""
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            try:
                table, row = json.loads(line)
            except (ValueError, TypeError) as error:
                raise journal.DamagedError(f"{path} is damaged at byte {offset}. Repair that line.") from error
            offset += len(line)
            yield table, row, offset


def _write(path: Path, rows: _Rows) -> None:
    journal.replace(path, map(json.dumps, rows))


def _was_retracted(home: Home, run_id: str, entry: Row) -> bool:
    is_gone = not (home.journal(run_id).exists() or home.rescued(run_id).exists())
    return is_gone and any(published.is_in(path, entry) for path in (home.retracted / run_id).glob("*.*"))


def _stored_rows(database: DuckDBPyConnection, run_ids: list[str]) -> dict[str, _Rows]:
    found: dict[str, _Rows] = {}
    for (table,) in database.execute(_TABLES).fetchall():
        sql = f"select run_id, to_json(stored) from {table} as stored where run_id in (select unnest(?))"
        if table in _DERIVED_FOR_IMPORTS:
            sql += " and run_id not in (select run_id from raw.runs where runner = 'import')"
        for run_id, row in database.execute(sql, [run_ids]).fetchall():
            found.setdefault(run_id, []).append((table, json.loads(row)))
    return found


def _readable_records(path: Path) -> Iterator[tuple[journal.Record, int]]:
    with suppress(FileNotFoundError, journal.DamagedError):
        yield from journal.read(path)


def _journal_rows(path: Path) -> _Rows:
    rows = (each for record, end in _readable_records(path) for each in rows_of(path.stem, record, end))
    return [(f"raw.{table}", row) for table, row in rows if row.get("run_id") == path.stem]


def _names(table: str, row: Row) -> list[tuple[object, ...]]:
    """Return what a row is about, without its values. So a value that the user corrects in a journal is no loss."""
    if table == "raw.imported":
        measures = [*row["measures"], *(["status"] if row["status"] else [])]
        return [(table, row["stage"], row["case_id"], measure) for measure in measures or [None]]
    if table in ("raw.planned", "raw.results"):
        return [(table, row["stage"], row["case_id"])]
    if table == _TIMINGS:
        return []
    return [(table, None if table == "raw.environment" else row.get("case_id"))]


def _count(rows: _Rows) -> Counter[tuple[object, ...]]:
    return Counter(name for table, row in rows for name in _names(table, row))


def _lacks(rows: _Rows, wanted: _Rows) -> bool:
    """Return whether `wanted` has anything that `rows` do not."""
    return bool(_count(wanted) - _count(rows))


def _gained(rows: _Rows, now: _Rows) -> _Rows:
    """Return the rows of `now` that were added after the loss, as by an import or by a run that was still going."""
    unmatched, gained = _count(rows), []
    after = max((row.get("position") or 0 for _, row in rows), default=0)
    for table, row in now:
        names = Counter(_names(table, row))
        if names - unmatched:
            gained.append((table, row | {"position": after + row["position"]} if "position" in row else row))
        unmatched -= names
    return gained


def _restore_notes(database: DuckDBPyConnection, home: Home) -> None:
    """Write the acceptances back. Unlike a run's journal, theirs can be made again from its rows."""
    rows = database.execute("select accepted from raw.accepted order by position").fetchall()
    stored = [RegressionAccepted(**{key: row[key] for key in row if key != "position"}) for (row,) in rows]
    in_file = [record for record, _ in _readable_records(home.notes) if isinstance(record, RegressionAccepted)]
    notes = {(each.episode, each.accepted_at): each for each in [*stored, *in_file]}
    if len(notes) > len({(each.episode, each.accepted_at) for each in in_file}):
        journal.replace(home.notes, (each.model_dump_json() for each in notes.values()))
        warn(f"{home.notes} was gone or damaged, or had lost notes. They were written back from the database.")
