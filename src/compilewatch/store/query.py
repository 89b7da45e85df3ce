"""Run a user's SQL."""

from typing import Any

import duckdb

from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.progress_bar import working
from compilewatch.store.damage import is_damage
from compilewatch.store.database import reading, retry_if_rebuilt

_READS = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)


@retry_if_rebuilt
def run_query(home: Home, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Run one read-only statement, and return its column names and rows."""
    with working("Running the query"), reading(home) as database:
        try:
            # A read-only connection still runs COPY TO, which could overwrite the database or the journal.
            statements = database.extract_statements(sql)
            if len(statements) != 1 or statements[0].type not in _READS:
                raise UsageError("`query` takes one statement that only reads, such as SELECT or DESCRIBE.")
            if statements[0].type == duckdb.StatementType.EXPLAIN:
                database.execute("set enable_external_access = false")  # EXPLAIN ANALYZE runs what it is given
            cursor = database.execute(sql)
            return [column[0] for column in cursor.description], cursor.fetchall()
        except duckdb.Error as error:
            if is_damage(error):
                raise
            raise UsageError(str(error)) from error
