"""Find the run that a user means."""

from duckdb import DuckDBPyConnection

from compilewatch.contract.errors import UsageError


def find_run(database: DuckDBPyConnection, wanted: str | None) -> str:
    """The id of the run named by `wanted`, or of the latest."""
    run_ids: list[str] = [
        run_id for (run_id,) in database.execute("select run_id from raw.runs order by started_at, run_id").fetchall()
    ]
    if not run_ids:
        raise UsageError("There are no runs yet. Start with `compilewatch run`, or give --home.")
    if wanted is None:
        return run_ids[-1]
    if wanted not in run_ids:
        raise UsageError(f"There is no run {wanted!r}. The latest is {run_ids[-1]}; the `runs` view lists them all.")
    return wanted
