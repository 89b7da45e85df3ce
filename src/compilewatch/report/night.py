"""What the views say about one run in the light of those before it. Every format reports from this."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from compilewatch.report.reproduce import commands
from compilewatch.store.select import Row, select

_OWN = "from {view} where run_id = $run order by model, mode, dtype, variant, {last}"

# The state is as it was on this run, so that an old run's report does not change when the series recovers.
_REGRESSIONS = """
    select
        regressions.*,
        regressions.run_id = $run as is_new,
        coalesce(regressions.recovered_run = $run, false) as recovered_now
    from regressions
    inner join (from runs where run_id = $run) as run using (track, device)
    left join runs as recovery on regressions.recovered_run = recovery.run_id
    where
        (regressions.started_at, regressions.run_id) <= (run.started_at, run.run_id)
        and (recovery.run_id is null or (recovery.started_at, recovery.run_id) >= (run.started_at, run.run_id))
    order by severity desc, model, mode, dtype, variant, metric, regressions.started_at
"""

_SUSPICIONS = """
    with busy as (
        select case_id, cache || '_compile_s' as metric from compilations where run_id = $run and disturbed
        union all
        select case_id, unnest(['compiled_ms', 'eager_ms', 'kernel_ms']) from staging.timings
        where run_id = $run and disturbed
    )
    select *, (case_id, metric) in (select (busy.case_id, busy.metric) from busy) as disturbed
    from suspicions
    where run_id = $run
    order by model, mode, dtype, variant, metric
"""

_PREVIOUS = """
    select earlier.run_id
    from runs as earlier
    inner join (from runs where run_id = $run) as run using (track, device, machine)
    where (earlier.started_at, earlier.run_id) < (run.started_at, run.run_id) and earlier.experiment is null
    order by earlier.started_at desc, earlier.run_id desc
    limit 1
"""


@dataclass(frozen=True)
class Finding:
    """The episodes of one case that began on the same run, the most severe first."""

    episodes: list[Row]
    command: str | None

    @property
    def lead(self) -> Row:
        return self.episodes[0]

    @property
    def accepted(self) -> bool:
        return all(episode["note"] for episode in self.episodes)


@dataclass(frozen=True)
class Night:
    run: Row
    findings: list[Finding]  # those to which this run added an episode
    still_open: list[Row]
    recovered: list[Row]
    improvements: list[Row]
    suspects: list[Row]
    refuted: list[Row]  # suspects that were measured again, and found to be noise
    flaky: list[Row]
    environment_events: list[Row]
    no_baseline: list[Row]
    summary: list[Row]
    previous_run: str | None  # on the same track and machine
    comparison: list[Row]  # with that run


def read_night(database: DuckDBPyConnection, run_id: str) -> Night:
    def own(view: str, last: str = "metric") -> list[Row]:
        return select(database, _OWN.format(view=view, last=last), run_id)

    [run] = select(database, "from runs where run_id = $run", run_id)
    regressions = select(database, _REGRESSIONS, run_id)
    standing = [row for row in regressions if not row["recovered_now"]]
    new = {row["finding"] for row in standing if row["is_new"]}
    grouped: dict[str, list[Row]] = {}
    for row in standing:
        if row["finding"] in new:
            grouped.setdefault(row["finding"], []).append(row)
    command_for = commands(database, run) if grouped else None
    previous = next((row["run_id"] for row in select(database, _PREVIOUS, run_id)), None)
    comparison = "from compare_summary($base, $run) where head_planned > 0 order by suite"
    suspicions = select(database, _SUSPICIONS, run_id)
    return Night(
        run=run,
        findings=[Finding(rows, command_for and command_for(rows)) for rows in grouped.values()],
        still_open=[row for row in standing if row["finding"] not in new and not row["note"]],
        recovered=[row for row in regressions if row["recovered_now"]],
        improvements=[row for row in own("improvements") if not row["recovery"]],
        suspects=[row for row in suspicions if row["confirmation"] != "refuted"],
        refuted=[row for row in suspicions if row["confirmation"] == "refuted"],
        flaky=own("flaky"),
        environment_events=select(database, "from environment_events where run_id = $run", run_id),
        no_baseline=own("no_baseline", "cause"),
        summary=select(database, "from summary where run_id = $run order by all", run_id),
        previous_run=previous,
        comparison=select(database, comparison, run_id, base=previous) if previous else [],
    )
