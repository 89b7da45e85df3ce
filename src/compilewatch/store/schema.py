"""Bring a database up to the migrations, macros and views in sql/."""

import hashlib
import re
from collections.abc import Iterable
from graphlib import TopologicalSorter
from pathlib import Path

from duckdb import DuckDBPyConnection

from compilewatch.contract.errors import UsageError

SQL = Path(__file__).parents[1] / "sql"


class OutdatedError(Exception):
    """The tables were filled by other rules than today's, so the database must be built again from the journal."""


def fingerprint() -> str:
    """Changes whenever any SQL file does."""
    return _digest(SQL.rglob("*.sql"))


def is_current(database: DuckDBPyConnection) -> bool:
    version, stored, _ = _state(database)
    if version > len(_migrations()):
        raise UsageError("The database was written by a newer compilewatch, and is left as it is. Upgrade to open it.")
    return stored == fingerprint()


def upgrade(database: DuckDBPyConnection) -> None:
    if is_current(database):
        return
    version, _, recipe = _state(database)
    if version and recipe != _recipe(version):
        raise OutdatedError
    for migration in _migrations()[version:]:
        database.execute(migration.read_text())
    for definition in _definitions():
        database.execute(definition)
    database.execute(
        "create or replace table raw.schema_state as select ?::integer as version, ? as fingerprint, ? as recipe",
        [len(_migrations()), fingerprint(), _recipe(len(_migrations()))],
    )


def _recipe(version: int) -> str:
    """Changes with any SQL that has a say in what the tables hold."""
    views = [SQL / "views" / name for name in ("metrics.sql", "runs.sql", "staging/rechecks.sql")]
    inputs = [*views, *(SQL / "macros").glob("*.sql")]
    return _digest([*_migrations()[:version], *(SQL / "updates").rglob("*.sql"), *inputs])


def _digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()


def _state(database: DuckDBPyConnection) -> tuple[int, str | None, str | None]:
    if not database.execute(
        "from duckdb_tables() where schema_name = 'raw' and table_name = 'schema_state'"
    ).fetchall():
        return 0, None, None
    [(version, stored, *recipe)] = database.execute("from raw.schema_state").fetchall()
    return version, stored, next(iter(recipe), None)


def _migrations() -> list[Path]:
    return sorted((SQL / "migrations").glob("*.sql"))


def _definitions() -> list[str]:
    """Views and macros, each after those that it reads or calls. A file is named after what it defines."""
    texts = {path.stem: path.read_text() for folder in ("macros", "views") for path in (SQL / folder).rglob("*.sql")}
    uses = {}
    for name, text in sorted(texts.items()):
        code = re.sub(r"--.*", "", text)
        read = re.findall(r"\b(?:from|join)\s+(?:staging\.)?(\w+)\b(?!\.)", code)
        called = re.findall(r"\b(\w+)\(", code)
        uses[name] = sorted({*read, *called}.intersection(texts) - {name})
    return [texts[name] for name in TopologicalSorter(uses).static_order()]
