"""Look up stored runs, and the models that they measured."""

import json
from typing import Any

from duckdb import DuckDBPyConnection

from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.store.database import has_results, reading, refuse_newer_home, retry_if_rebuilt

# A confirmation or bisection that a nightly started is part of that nightly's report, so it never counts as the latest.
_RUNS = "select run_id from raw.runs order by parent_run is null, ordered_at, run_id"
# A night can span midnight, and imports without a time all start at midnight. Another track is another history, and
# joins only if its latest run has the very same start, so that neither is later. `machine` is null unless imported.
_SAME_NIGHT = """
    select other.run_id
    from raw.runs as other, (from raw.runs where run_id = ?) as latest
    where
        other.kind is null and latest.kind is null
        and other.track in (select track from raw.runs as tied where tied.ordered_at = latest.ordered_at)
        and (
            other.ordered_at > latest.ordered_at - interval 12 hours
            or timezone('UTC', other.ordered_at)::date = timezone('UTC', latest.ordered_at)::date
        )
        and (other.run_id = latest.run_id or other.run_id in (select run_id from runs where state != 'running'))
    qualify 1 = row_number() over (
        partition by other.track, other.device, other.machine, other.hardware
        order by other.ordered_at desc, other.run_id desc
    )
    order by other.ordered_at desc, other.run_id desc
"""
_MODELS = """
    select cases.model, arg_max(cases.spec, runs.ordered_at)
    from raw.cases
    inner join raw.runs using (run_id)
    where runs.kind is null and cases.suite is null and cases.parameters = '{}'
    group by cases.model
"""


def has_runs(database: DuckDBPyConnection) -> bool:
    return bool(database.execute("select 1 from raw.runs limit 1").fetchall())


def find_run(database: DuckDBPyConnection, wanted: str | None) -> str:
    """Return `wanted` if there is such a run, or the latest run's id if `wanted` is None."""
    run_ids: list[str] = [run_id for (run_id,) in database.execute(_RUNS).fetchall()]
    if not run_ids:
        raise UsageError("There are no runs yet. Start with `compilewatch run`, or give --home.")
    if wanted is None:
        return run_ids[-1]
    if wanted not in run_ids:
        raise UsageError(f"There is no run {wanted!r}. The latest is {run_ids[-1]}; the `runs` view lists them all.")
    return wanted


def latest_night(database: DuckDBPyConnection) -> list[str]:
    """Return the id of the latest run, and then of the same night's latest on each other device and machine."""
    latest = find_run(database, None)
    return [run_id for (run_id,) in database.execute(_SAME_NIGHT, [latest]).fetchall()] or [latest]


def experiment_of(database: DuckDBPyConnection, run_id: str) -> str | None:
    """Return the id of the comparison, confirmation or bisection that a run is part of, if any."""
    [(experiment,)] = database.execute("select experiment from runs where run_id = ?", [run_id]).fetchall()
    return str(experiment) if experiment else None


@retry_if_rebuilt
def watched_program(home: Home, name: str) -> dict[str, Any] | None:
    """Return the settings with which a program of this name was last run, if one was."""
    if not has_results(home):
        return None
    refuse_newer_home(home)
    latest = """
        select config ->> 'programs' from raw.runs
        semi join (from raw.cases where model = ? and spec = '') using (run_id)
        order by ordered_at desc limit 1
    """
    with reading(home) as database:
        found = database.execute(latest, [name]).fetchall()
    return json.loads(found[0][0]).get(name) if found else None


@retry_if_rebuilt
def stored_models(home: Home) -> dict[str, str]:
    """Return the `--model` argument with which each model name was last measured."""
    if not has_results(home):
        return {}
    refuse_newer_home(home)
    with reading(home) as database:
        return dict(database.execute(_MODELS).fetchall())
