"""Run the scripts in sql/updates/, which turn raw records into history and verdicts. Its README explains them."""

from duckdb import DuckDBPyConnection

from compilewatch.progress_bar import Work, working
from compilewatch.store import schema

_CASES_AT_ONCE = 200_000  # planned cases of any stage, which bounds the memory that a batch needs
_RUNS_AT_ONCE = 1000  # each open episode is compared with all of a batch's later points
_UNJUDGED_RUNS = "select count(*) from runs anti join staging.nights using (run_id) where experiment is null"
_REPEATED_TIMES = "select count(*) from noisy_points where kind = 'time' and earlier_points > 0"
_POINTS_LEFT = "select coalesce(sum(last_position - judged_to), 0) from cursors"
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
    with working("Looking for regressions", _number(database, _UNJUDGED_RUNS)) as work:
        while work.done < (work.total or 0):
            database.begin()
            _judge_batch(database, work)
            database.commit()


def _judge_batch(database: DuckDBPyConnection, work: Work) -> None:
    database.execute(_scripts("2_batch"))
    runs_before, runs = work.done, _number(database, "select count(*) from batch")
    if _number(database, _REPEATED_TIMES):
        while _number(database, _scripts("machine")):  # the rows that it has changed
            pass
    next_changes = _scripts("3_levels")
    points = left = _number(database, _POINTS_LEFT)
    while left:
        database.execute(next_changes)
        left = _number(database, _POINTS_LEFT)
        work.reach(runs_before + runs * (1 - left / points))
    database.execute(_scripts("4_verdicts"))
    work.reach(runs_before + runs)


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


def _number(database: DuckDBPyConnection, sql: str) -> int:
    [(number,)] = database.execute(sql).fetchall()
    return int(number)


def _scripts(*names: str) -> str:
    return "\n".join(schema.read_sql(*(f"updates/{name}" for name in names)).values())
