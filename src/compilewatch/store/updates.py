"""Run the scripts in sql/updates/, which turn raw records into history and verdicts. Its README explains them."""

from duckdb import DuckDBPyConnection

from compilewatch.store import schema

_CASES_AT_ONCE = 200_000  # planned cases of any stage, which bounds the memory that a batch needs
_RUNS_AT_ONCE = 1000  # each open episode is compared with all of a batch's later points
_REPEATED_TIME = "from noisy_points where kind = 'time' and earlier_points > 0 limit 1"
_UNJUDGED_RUN = "from runs anti join staging.nights using (run_id) where experiment is null limit 1"
_TABLES_BY_RUN = """
    select schema_name, table_name from duckdb_columns() semi join duckdb_tables() using (table_oid)
    where column_name = 'run_id' and schema_name in ('raw', 'staging')
"""


def summarize(database: DuckDBPyConnection, run_ids: list[str]) -> None:
    """Summarize the records of these runs that were just added to `raw`, and drop the verdicts that they outdate."""
    _set_touched(database, run_ids)
    database.execute(_scripts("1_load"))


def forget(database: DuckDBPyConnection, journals: list[str], notes: str) -> None:
    """Delete all that came from these journals, and the verdicts on later runs. `notes` names that of acceptances."""
    _set_touched(database, journals)
    if notes in journals:
        database.execute("delete from raw.accepted; delete from staging.accepted_episodes")
    database.execute(_scripts("1_load/3_rewind.sql"))
    for space, table in database.execute(_TABLES_BY_RUN).fetchall():
        database.execute(f"delete from {space}.{table} where run_id in (from touched)")
    database.execute("delete from raw.published where journal in (from touched)")


def judge(database: DuckDBPyConnection) -> None:
    """Look for regressions in each run that has no verdicts yet, using only the earlier runs of its track."""
    database.execute(f"set variable max_cases = {_CASES_AT_ONCE}; set variable max_runs = {_RUNS_AT_ONCE}")
    while database.execute(_UNJUDGED_RUN).fetchall():
        database.begin()
        database.execute(_scripts("2_batch"))
        if database.execute(_REPEATED_TIME).fetchall():
            while database.execute(_scripts("machine")).fetchall() != [(0,)]:  # the number of rows that it changed
                pass
        next_changes = _scripts("3_levels")
        while database.execute("from cursors limit 1").fetchall():
            database.execute(next_changes)
        database.execute(_scripts("4_verdicts"))
        database.commit()


def load_ids(database: DuckDBPyConnection) -> None:
    database.execute(_scripts("ids/load.sql"))


def keep_ids(database: DuckDBPyConnection) -> None:
    database.execute(_scripts("ids/keep.sql"))


def match_acceptances(database: DuckDBPyConnection) -> None:
    """Work out which regressions each of the user's notes covers, now that all runs are judged."""
    if database.execute("from raw.accepted limit 1").fetchall():
        database.execute(_scripts("5_accept"))


def _set_touched(database: DuckDBPyConnection, run_ids: list[str]) -> None:
    database.execute("create or replace temp table touched as select unnest(?::varchar[]) as run_id", [run_ids])


def _scripts(*names: str) -> str:
    return "\n".join(schema.read_sql(*(f"updates/{name}" for name in names)).values())
