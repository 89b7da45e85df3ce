"""Decide whether a run fails the gate given with `--fail-on`."""

from typing import Literal

from duckdb import DuckDBPyConnection

from compilewatch.contract.home import Home
from compilewatch.store.database import reading, retry_if_rebuilt
from compilewatch.store.runs import experiment_of
from compilewatch.store.select import select

Gate = Literal["regression", "open", "failure"]

# If all times rose together, that is put down to the machine only when the generated code is known to be the same.
_NEW_REGRESSIONS = """
    select run_id from regressions where run_id = $run and note is null
    union all
    select run_id from environment_events where run_id = $run and change > 0 and not code_known
"""

# A gate fails if its query returns a row.
_QUERIES: dict[Gate, str] = {
    "regression": _NEW_REGRESSIONS,
    "open": f"""
        {_NEW_REGRESSIONS}
        union all
        select regressions.run_id
        from regressions
        inner join runs using (track, device)
        inner join raw.runs as raised on regressions.run_id = raised.run_id
        where runs.run_id = $run and regressions.state = 'open' and raised.ordered_at <= runs.ordered_at
            and case_id in (select case_id from raw.planned where run_id = $run)
    """,
    "failure": "from staging.planned_results where run_id = $run and status != 'pass' and not is_excused",
}
_HEAD = "select coalesce(head_run, run_id) from experiments where run_id = ?"
_WORSE = "from comparisons where run_id = $run and verdict = 'worse'"
# A program does not pass if its numbers part, or could not be compared.
_FAILURE_IN_HEAD = f"""
    select case_id {_QUERIES["failure"]}
    union all
    select case_id from raw.numbers where run_id = $run and not is_expected and (not is_decided or len(divergences) > 0)
"""

_STATE = """
    select state, run_id in (select run_id from raw.program where was_interrupted) as has_interrupted_program
    from runs
    where run_id = $run
"""
# A case proves nothing if a stage gave no verdict on the compiler, and none found a fault. A user who has accepted that
# knows of it. An imported history may hold times alone, so it is not asked for verdicts.
_NOTHING_PROVEN = """
    with cases as (
        select
            case_id,
            bool_or(status in ('inconclusive', 'eager_error', 'skipped', 'missing'))
            and not bool_or(status in ('mismatch', 'error', 'crash', 'timeout', 'oom')) as proves_nothing
        from staging.planned_results
        where run_id = $run and stage != 'environment' and not is_excused
        group by case_id
    ),
    compared as (
        select case_id from raw.numbers where run_id = $run and is_decided
    ),
    accepted as (
        select case_id from regressions
        inner join runs using (track, device)
        where runs.run_id = $run and regressions.state = 'accepted' and metric = stage || '_status'
    )
    select 1 from cases
    where (select runner from raw.runs where run_id = $run) != 'import'
    having bool_and(proves_nothing and case_id not in (from accepted union all from compared))
"""


@retry_if_rebuilt
def should_fail(home: Home, run_id: str, fail_on: Gate) -> bool:
    """Return whether the run fails the gate. For a comparison, any change for the worse counts as a regression."""
    with reading(home) as database:
        sql, run_ids = _QUERIES[fail_on], [run_id]
        if experiment := experiment_of(database, run_id):
            [(run_id,)] = database.execute(_HEAD, [experiment]).fetchall()
            sql, run_ids = _FAILURE_IN_HEAD if fail_on == "failure" else _WORSE, [experiment, run_id]
        return (
            any(why_unfinished(database, each) for each in run_ids)
            or proves_nothing(database, run_id)
            or bool(select(database, sql, run_id))
        )


def why_unfinished(database: DuckDBPyConnection, run_id: str) -> str | None:
    """Return the words for a run that did not run to its end, or None. Such a run fails every gate."""
    [run] = select(database, _STATE, run_id)
    if run["state"] != "completed":
        return f"the run's state is {run['state']}"
    return "a program was interrupted" if run["has_interrupted_program"] else None


def proves_nothing(database: DuckDBPyConnection, run_id: str) -> bool:
    """Return whether no case of the run got a verdict. It could not have found a regression, so it fails every gate."""
    return bool(select(database, _NOTHING_PROVEN, run_id))
