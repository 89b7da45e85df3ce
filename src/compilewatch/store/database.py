"""Read the published database."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.store import schema


@contextmanager
def reading(home: Home) -> Iterator[duckdb.DuckDBPyConnection]:
    """A read-only connection. A database that is missing, damaged or from an older version is published first."""
    if not home.database.exists() and not home.journals.exists():
        raise UsageError(f"There are no results in {home.path}. Start with `compilewatch run`, or give --home.")
    try:
        database = _open(home)
        if not schema.is_current(database):
            database.close()
            database = _republished(home)
    except (duckdb.IOException, duckdb.SerializationException, duckdb.InternalException):
        database = _republished(home)
    with database:
        yield database


def _open(home: Home) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(home.database, read_only=True)
    database.execute("set enable_progress_bar = false")
    return database


def _republished(home: Home) -> duckdb.DuckDBPyConnection:
    from compilewatch.store.publish import publish  # slow to import, and seldom needed

    publish(home)
    return _open(home)
