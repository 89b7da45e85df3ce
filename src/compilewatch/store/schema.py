"""Bring a database up to the migrations, macros and views in sql/."""

import hashlib
import re
from graphlib import TopologicalSorter
from pathlib import Path

from duckdb import DuckDBPyConnection

from compilewatch.contract.errors import UsageError

SQL = Path(__file__).parents[1] / "sql"


def fingerprint() -> str:
    """Changes whenever any SQL file does."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SQL.rglob("*.sql")))).hexdigest()


def is_current(database: DuckDBPyConnection) -> bool:
    version, stored = _state(database)
    if version > len(_migrations()):
        raise UsageError("The database was written by a newer compilewatch. Upgrade to open it.")
    return stored == fingerprint()


def upgrade(database: DuckDBPyConnection) -> None:
    if is_current(database):
        return
    version, _ = _state(database)
    for migration in _migrations()[version:]:
        database.execute(migration.read_text())
    for definition in _definitions():
        database.execute(definition)
    database.execute(
        "create or replace table raw.schema_state as select ?::integer as version, ? as fingerprint",
        [len(_migrations()), fingerprint()],
    )


def _state(database: DuckDBPyConnection) -> tuple[int, str | None]:
    if not database.execute(
        "from duckdb_tables() where schema_name = 'raw' and table_name = 'schema_state'"
    ).fetchall():
        return 0, None
    [(version, stored)] = database.execute("select version, fingerprint from raw.schema_state").fetchall()
    return version, stored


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
