"""Choose the runs that an HTML report includes."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from compilewatch.store.select import Row, select

_MOST_OWN, _MOST_OTHERS = 400, 100  # these limits keep the file from growing for ever

_RUNS = """
    select
        runs.run_id, runs.started_at, runs.track, runs.device, runs.machine, runs.torch_version,
        runs.run_id = this.run_id or (
            (runs.track, runs.device) = (this.track, this.device) and coalesce(runs.experiment, this.experiment) is null
            and (runs.ordered_at, runs.run_id) < (this.ordered_at, this.run_id)
        ) as is_own
    from runs, (from runs where run_id = $run) as this
    order by coalesce(runs.experiment = this.experiment, false), runs.ordered_at, runs.run_id
"""

# Numbers the run ids in the parameter `$runs`. The page refers to a run by that position, which is shorter.
POSITIONS = "(select unnest($runs) as run_id, generate_subscripts($runs, 1) - 1 as position)"


@dataclass(frozen=True)
class Timeline:
    """The runs of an HTML report, oldest first."""

    runs: dict[str, Row]  # by id: those of `own`, then other runs that the page can compare with
    own: list[str]  # the ids of the report's run, which is last, and of those before it on its track and device


def read_timeline(database: DuckDBPyConnection, run_id: str) -> Timeline:
    runs = select(database, _RUNS, run_id)
    own = [run for run in runs if run["is_own"]][-_MOST_OWN:]
    others = [run for run in runs if not run["is_own"]][-_MOST_OTHERS:]
    return Timeline({run["run_id"]: run for run in own + others}, [run["run_id"] for run in own])
