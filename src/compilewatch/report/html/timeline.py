"""Which runs the page holds. The limits keep the file from growing for ever."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from compilewatch.report.html.captions import moment
from compilewatch.store.select import Row, select

_MOST_OWN, _MOST_OTHERS = 400, 100

_RUNS = """
    select
        runs.run_id, runs.started_at, runs.track, runs.device, runs.machine, runs.torch_version,
        runs.run_id = this.run_id or (
            (runs.track, runs.device) = (this.track, this.device) and coalesce(runs.experiment, this.experiment) is null
            and (runs.started_at, runs.run_id) < (this.started_at, this.run_id)
        ) as is_own
    from runs, (from runs where run_id = $run) as this
    order by coalesce(runs.experiment = this.experiment, false), runs.started_at, runs.run_id
"""

# Numbers the runs of a list, so that the page can name one by its position.
POSITIONS = "(select unnest($runs) as run_id, generate_subscripts($runs, 1) - 1 as position)"


@dataclass(frozen=True)
class Timeline:
    own: list[Row]  # this run, last, and those before it on its track and device
    others: list[Row]

    @property
    def all(self) -> list[Row]:
        return self.own + self.others

    @property
    def own_ids(self) -> list[str]:
        return [run["run_id"] for run in self.own]


def read(database: DuckDBPyConnection, run_id: str) -> Timeline:
    runs = select(database, _RUNS, run_id)
    own, others = ([run for run in runs if run["is_own"] == wanted] for wanted in (True, False))
    return Timeline(own[-_MOST_OWN:], others[-_MOST_OTHERS:])


def for_script(runs: Timeline) -> Row:
    keys = ("run_id", "track", "device", "machine", "torch_version")
    return {
        "runs": [{"started": moment(run["started_at"]), **{key: run[key] for key in keys}} for run in runs.all],
        "own": len(runs.own),
    }
