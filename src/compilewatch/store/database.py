"""Open results.duckdb for reading, and rebuild it first if necessary."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import duckdb

from compilewatch.contract.errors import InfrastructureError, ResumableError, UsageError
from compilewatch.contract.home import Home
from compilewatch.store import published, schema
from compilewatch.store.damage import is_damage, is_unreadable, warn

P = ParamSpec("P")
T = TypeVar("T")
_warn_once = cache(warn)  # a command opens the database many times


class RebuiltError(InfrastructureError):
    """A query hit a damaged part of the database. It has been rebuilt, so the query can be tried again."""


def has_results(home: Home) -> bool:
    return home.database.exists() or home.journals.exists()


def refuse_newer_home(home: Home) -> None:
    """Raise if a newer compilewatch has written to this home. Call it before adding anything.

    Unpublished journals are checked too, because the newer version may have been stopped before it published them.
    """
    from compilewatch.store import journal  # slow to import, and not needed for reading

    if has_results(home):
        with reading(home) as database:
            for path in published.unpublished(database, home.journals.rglob("*.jsonl")):
                with suppress(journal.DamagedError):
                    next(journal.read(path), None)


@contextmanager
def reading(home: Home, *, with_running: bool = True) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield a read-only connection.

    The database is published first if it is missing, damaged or from an older version, or if the journal has
    changed. One that was copied without the folder `journal/` is read as it is. A caller that needs nothing of the runs
    in progress can save that time with `with_running`.
    """
    if not has_results(home):
        raise UsageError(f"There are no results in {home.path}. Start with `compilewatch run`, or give --home.")
    try:
        database = _open(home)
        if not schema.is_current(database):
            database.close()
            database = _republished(home)
        elif home.journals.exists() and published.is_behind(database, home, with_running=with_running):
            database.close()
            try:
                database = _republished(home)
            except ResumableError as error:  # a full or read-only disk must not lock the user out
                _warn_once(f"{error}. The results shown are from before the journal last changed.")
                database = _open(home)
    except duckdb.Error as error:
        if not is_unreadable(error):
            raise
        database = _republished(home)
    try:
        with database:
            for (damage,) in database.execute("select damage from raw.published where damage is not null").fetchall():
                _warn_once(f"{damage} Until then, the results lack what follows that line.")
            yield database
    except duckdb.Error as error:
        if not is_damage(error):
            raise
        _republished(home, rebuild=True).close()
        raise RebuiltError(f"{home.database} was damaged, and has been rebuilt from the journal. Try again.") from error


def retry_if_rebuilt(read: Callable[P, T]) -> Callable[P, T]:
    """Make a function run once more after `RebuiltError`. Damage inside the file shows only when that part is read."""

    @wraps(read)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        with suppress(RebuiltError):
            return read(*args, **kwargs)
        return read(*args, **kwargs)

    return retrying


def _open(home: Home) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(home.database, read_only=True)
    database.execute("set enable_progress_bar = false")
    return database


def _republished(home: Home, *, rebuild: bool = False) -> duckdb.DuckDBPyConnection:
    from compilewatch.store.publish import publish  # slow to import, and seldom needed

    publish(home, rebuild=rebuild)
    return _open(home)
