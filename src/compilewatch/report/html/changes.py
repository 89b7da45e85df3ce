"""A night's changes, grouped as the first screen and the cases' pages show them."""

from collections import defaultdict
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from compilewatch.report import regressions
from compilewatch.report.document import Section
from compilewatch.report.html.timeline import Timeline
from compilewatch.report.night import Night
from compilewatch.store.select import Row, select

# An end that came after this run is not told of, so that an old run's report does not change.
_EPISODES = """
    with shown as (select unnest($runs) as run_id),

    raised as (
        select
            run_id, case_id, metric, baseline, value, change, rule, status, since, note, 'regression' as kind,
            last_good_run as last_run, first_bad_run as first_run, bad_torch as torch, recovered_run as ended_run
        from regressions
        union all
        select
            run_id, case_id, metric, baseline, value, change, rule, status, since, null, 'improvement',
            last_old_run, first_new_run, new_torch, lost_run
        from improvements
    )

    select * replace (case when ended_run in (from shown) then ended_run end as ended_run)
    from raised
    where run_id in (from shown)
    union all by name
    select run_id, case_id, metric, baseline, value, change, started_at as since, 'suspect' as kind,
        previous_run as last_run, run_id as first_run
    from suspicions
    where run_id = $run and confirmation is distinct from 'refuted'
    order by since desc, metric
"""

_NEW_BREAKS = """
    with pairs as (select unnest($pairs, recursive := true)),

    sites as (
        select pairs.finding, unnest(added_breaks(old.breaks, now.breaks), recursive := true)
        from pairs
        inner join (from raw.coverage where run_id = $run) as now using (case_id)
        inner join raw.coverage as old on old.run_id = pairs.good and old.case_id = pairs.case_id
    )

    from sites order by file, line
"""


@dataclass(frozen=True)
class Changes:
    """Each list has an entry for each case, or each finding, with the rows of all its metrics."""

    still_open: list[list[Row]]
    suspects: list[list[Row]]
    refuted: list[list[Row]]
    flaky: list[list[Row]]
    recovered: list[list[Row]]
    improvements: list[list[Row]]
    new_breaks: dict[str, list[Row]]  # by finding
    notes: dict[str, Section]  # the text report's sections, by title


def read(database: DuckDBPyConnection, night: Night) -> Changes:
    pairs = [
        {"finding": each.lead["finding"], "case_id": each.lead["case_id"], "good": episode["last_good_run"]}
        for each in night.findings
        for episode in each.episodes
        if episode["metric"] == "graph_breaks"
    ]
    breaks = select(database, _NEW_BREAKS, night.run["run_id"], pairs=pairs) if pairs else []
    return Changes(
        still_open=list(_grouped(night.still_open, "finding").values()),
        suspects=list(_grouped(night.suspects, "case_id").values()),
        refuted=list(_grouped(night.refuted, "case_id").values()),
        flaky=list(_grouped(night.flaky, "case_id").values()),
        recovered=list(_grouped(night.recovered, "finding").values()),
        improvements=list(_grouped(night.improvements, "finding").values()),
        new_breaks=_grouped(breaks, "finding"),
        notes={section.title: section for section in regressions.sections(night)},
    )


def episodes(database: DuckDBPyConnection, runs: Timeline) -> dict[str, list[Row]]:
    """Each case's change points, the latest first."""
    return _grouped(select(database, _EPISODES, runs.own_ids[-1], runs=runs.own_ids), "case_id")


def _grouped(rows: list[Row], column: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return dict(groups)
