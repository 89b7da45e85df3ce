"""Read how one run differs from the runs before it. Every report format starts from this."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property

from duckdb import DuckDBPyConnection

from compilewatch.contract.metrics import METRICS
from compilewatch.report.data.diagnoses import read_faults, read_unneeded_workarounds
from compilewatch.report.data.profiles import read_slower_lines
from compilewatch.report.data.results import RunResults
from compilewatch.report.reproduce import command_for
from compilewatch.report.rows import grouped
from compilewatch.store.gates import proves_nothing, why_unfinished
from compilewatch.store.select import Row, select

_CASE_ORDER = "model, mode, dtype, variant"

# The regressions that were open at the time of this run, so that an old run's report does not change later.
_REGRESSIONS = """
    select
        regressions.*,
        regressions.run_id = $run as is_new,
        coalesce(regressions.recovered_run = $run, false) as recovered_now
    from regressions
    inner join (from runs where run_id = $run) as run using (track, device)
    inner join raw.runs as raised on regressions.run_id = raised.run_id
    left join runs as recovery on regressions.recovered_run = recovery.run_id
    where
        (raised.ordered_at, regressions.run_id) <= (run.ordered_at, run.run_id)
        and (recovery.run_id is null or (recovery.ordered_at, recovery.run_id) >= (run.ordered_at, run.run_id))
    order by severity desc, model, mode, dtype, variant, metric, raised.ordered_at
"""

# Each series' latest value at the time of this run, which need not have measured it.
_LATEST = """
    with latest as (
        select series_id, case_id, metric, max(night) as night, arg_max(value, night) as value
        from staging.points
        inner join staging.series using (series_id)
        where series_id in (select unnest($series)) and night <= (select night from staging.nights where run_id = $run)
        group by all
    )
    select latest.series_id, nights.run_id, latest.value, coalesce(result.status, 'missing') as status
    from latest
    inner join staging.nights using (night)
    inner join metrics using (metric)
    left join raw.results as result using (run_id, stage, case_id)
"""

_SUSPICIONS = """
    with busy as (
        select case_id, cache || '_compile_s' as metric from compilations where run_id = $run and disturbed
        union all
        select case_id, metric from staging.timings, registry.metrics
        where run_id = $run and disturbed and kind = 'time' and timing is not null
    )
    select *, (case_id, metric) in (select (busy.case_id, busy.metric) from busy) as disturbed
    from suspicions
    where run_id = $run
    order by model, mode, dtype, variant, metric
"""

_PREVIOUS_RUN = """
    select max_by(earlier.run_id, (earlier.ordered_at, earlier.run_id)) as run_id
    from runs as earlier
    inner join (from runs where run_id = $run) as run using (track, device, machine)
    where (earlier.ordered_at, earlier.run_id) < (run.ordered_at, run.run_id) and earlier.experiment is null
"""

_SUITE_CHANGES = "from compare_summary($base, $run) where head_planned > 0 order by suite"

_NEW_SITES = """
    with sites as (
        select finding, replace(metric, 'program_', '') as metric, unnest(case replace(wanted.metric, 'program_', '')
            when 'graph_breaks' then added_breaks(good.breaks, bad.breaks)
            when 'recompiles' then added_breaks(good.recompiles, bad.recompiles)
        end, recursive := true)
        from (select unnest($regressions, recursive := true)) as wanted
        inner join (from staging.dynamo_events where run_id = $run) as bad using (case_id)
        inner join staging.dynamo_events as good on good.run_id = wanted.last_good_run and good.case_id = wanted.case_id
    )
    from sites order by file, line
"""


@dataclass(frozen=True)
class CaseRegressions:
    """The regressions of one case that began on the same run. Reports show them as one entry."""

    episodes: list[Row]  # rows of the `regressions` view, the most severe first
    imported: bool  # whether the run was imported, so that compilewatch cannot repeat it
    command: str  # measures the case again, or else shows its history
    new_breaks: list[Row]  # the graph breaks that the last good run did not have
    new_recompiles: list[Row]  # likewise
    diagnosis: Row | None  # if it is the accuracy status that regressed
    slower_lines: list[Row]  # rows of `slowdown_causes`, if it was confirmed or bisected
    # Those of other cases, which this entry stands for too.
    same_fault: "list[CaseRegressions]" = field(default_factory=list)

    @property
    def most_severe(self) -> Row:
        """The most severe regression, which gives the entry its title."""
        return self.episodes[0]

    @property
    def was_failing(self) -> bool:
        """Whether it only went from one failure to a worse one, so that the run before was not a good one."""
        return METRICS[self.most_severe["metric"]].is_status and self.most_severe["baseline"] == 0

    @property
    def accepted(self) -> bool:
        return all(episode["note"] for episode in self.episodes)


def merged_by_fault(findings: list[CaseRegressions]) -> list[CaseRegressions]:
    """Return one finding for each diagnosed fault, with the others in its `same_fault`. Accepted ones stay apart."""
    groups: dict[object, list[CaseRegressions]] = {}
    for finding in findings:
        fault = finding.diagnosis and finding.diagnosis["fault"]
        groups.setdefault((fault or finding.most_severe["finding"], finding.accepted), []).append(finding)
    return [replace(first, same_fault=others) for first, *others in groups.values()]


@dataclass(frozen=True)
class RunReport:
    """What changed in one run. Most lists hold rows of the view with the same name."""

    run: Row
    results: RunResults
    findings_by_case: list[CaseRegressions]  # those to which this run added a regression
    faults: list[list[Row]]  # the rows of `diagnoses`, by fault
    unneeded_workarounds: list[list[Row]]  # likewise, of `workaround_checks`
    still_open: list[Row]  # earlier regressions that are neither recovered nor accepted, with `latest_value` and so on
    recovered: list[Row]
    improvements: list[Row]
    suspects: list[Row]
    refuted: list[Row]  # suspects that were measured again, and found to be noise
    flaky: list[Row]
    environment_events: list[Row]
    no_baseline: list[Row]
    summary: list[Row]
    unfinished: str | None  # how the run fell short of its end, if it did
    proves_nothing: bool  # whether no case got a verdict
    failing_count: int  # the planned cases that fail `--fail-on failure`
    unchecked_count: int  # programs that were watched with checking turned off
    previous_run: str | None  # on the same track, device and machine
    suite_changes: list[Row]  # from that run to this one, as `compare_summary` gives them

    @cached_property
    def findings(self) -> list[CaseRegressions]:
        """The entries of the report, which has one for all the cases with the same fault."""
        return merged_by_fault(self.findings_by_case)

    @property
    def is_one_program(self) -> bool:
        """Whether the run watched one program and did nothing else, as `compilewatch watch` does."""
        return len(self.results.programs) == 1 == sum(row["planned"] for row in self.summary)

    @property
    def new_count(self) -> int:
        """How many of the findings are not accepted."""
        return sum(not finding.accepted for finding in self.findings)


def read_run_report(database: DuckDBPyConnection, run_id: str) -> RunReport:
    results = RunResults(database, run_id)
    [run] = results.view("runs", "run_id")
    regressions = [] if run["experiment"] else select(database, _REGRESSIONS, run_id)
    unrecovered = [row for row in regressions if not row["recovered_now"]]
    new_ids = {row["finding"] for row in unrecovered if row["is_new"]}
    still_open = [row for row in unrecovered if row["finding"] not in new_ids and not row["note"]]
    suspicions = select(database, _SUSPICIONS, run_id)
    previous = select(database, _PREVIOUS_RUN, run_id)[0]["run_id"]
    new, faults = [row for row in unrecovered if row["finding"] in new_ids], read_faults(database, run_id)
    return RunReport(
        run=run,
        results=results,
        findings_by_case=_findings(results, run, new, faults) if new else [],
        faults=faults,
        unneeded_workarounds=read_unneeded_workarounds(database, run_id),
        still_open=_with_latest_values(database, run_id, still_open) if still_open else [],
        recovered=[row for row in regressions if row["recovered_now"]],
        improvements=[row for row in results.view("improvements", f"{_CASE_ORDER}, metric") if not row["recovery"]],
        suspects=[row for row in suspicions if row["confirmation"] != "refuted"],
        refuted=[row for row in suspicions if row["confirmation"] == "refuted"],
        flaky=results.view("flaky", f"{_CASE_ORDER}, metric"),
        environment_events=results.view("environment_events", "machine"),
        no_baseline=results.view("no_baseline", f"{_CASE_ORDER}, cause"),
        summary=results.view("summary", "all"),
        unfinished=why_unfinished(database, run_id),
        proves_nothing=proves_nothing(database, run_id),
        failing_count=len(results.failing_cases),
        unchecked_count=len(results.unchecked_on_purpose),
        previous_run=previous,
        suite_changes=select(database, _SUITE_CHANGES, run_id, base=previous) if previous else [],
    )


def _is_run_time(regression: Row) -> bool:
    return METRICS[regression["metric"]].round_kind == "times"


def _with_latest_values(database: DuckDBPyConnection, run_id: str, regressions: list[Row]) -> list[Row]:
    series = [row["series_id"] for row in regressions]
    by_series = {row["series_id"]: row for row in select(database, _LATEST, run_id, series=series)}
    rows = []
    for row in regressions:
        latest, baseline = by_series[row["series_id"]], row["baseline"]
        is_exact = METRICS[row["metric"]].kind == "exact"
        latest["change"] = latest["value"] - baseline if is_exact else latest["value"] / baseline - 1
        more = {f"latest_{key}": latest[key] for key in ("value", "change", "status")}
        rows.append({**row, **more, "latest_run": latest["run_id"], "measured_now": latest["run_id"] == run_id})
    return rows


def _findings(results: RunResults, run: Row, regressions: list[Row], faults: list[list[Row]]) -> list[CaseRegressions]:
    cases = {row["case_id"]: row for row in results.view("cases")}
    config = json.loads(results.view("raw.runs", "run_id")[0]["config"])
    keys = ("finding", "metric", "case_id", "last_good_run")
    wanted = [{key: row[key] for key in keys} for row in regressions if METRICS[row["metric"]].unit == "count"]
    found = select(results.database, _NEW_SITES, results.run_id, regressions=wanted) if wanted else []
    sites = grouped(found, "finding", "metric")
    diagnoses = {(row["case_id"], "accuracy_status"): row for rows in faults for row in rows}
    slower_lines = read_slower_lines(results.database, results.run_id)
    return [
        CaseRegressions(
            episodes=rows,
            imported=run["runner"] == "import",
            command=command_for(rows, cases.get(rows[0]["case_id"]), run, config),
            new_breaks=sites.get((finding, "graph_breaks"), []),
            new_recompiles=sites.get((finding, "recompiles"), []),
            diagnosis=next(filter(None, (diagnoses.get((row["case_id"], row["metric"])) for row in rows)), None),
            slower_lines=slower_lines.get(rows[0]["case_id"], []) if any(map(_is_run_time, rows)) else [],
        )
        for finding, rows in grouped(regressions, "finding").items()
    ]
