"""Each case's series, for its charts."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping

from duckdb import DuckDBPyConnection

from compilewatch.report.html.captions import moved
from compilewatch.report.html.timeline import POSITIONS, Timeline
from compilewatch.store.select import Row

_SPARKLINE_RUNS, _WIDTH, _HEIGHT = 30, 96, 20
_LEAST_SPAN = 0.2  # of a sparkline, as a share of its top, so that noise looks small


def rounded(column: str, digits: int = 4) -> str:
    """SQL for so many significant digits. The rest would be most of the file's size."""
    places = f"{digits - 1} - floor(log10(greatest(abs({column}), 1e-18)))::integer"
    return f"case when isfinite({column}) then round({column}, {places}) end"


# DuckDB writes the JSON: a year of 500 models is millions of numbers, too many to pass through Python.
# The band is only drawn, so its lower edge and its width are whole steps of 0.5%, which compress well.
# A series that has had one value on every run since its first is not spelled out.
_SERIES = f"""
    with points as not materialized (from history inner join {POSITIONS} using (run_id)),

    series as materialized (
        select
            series_id, case_id, metric, min(position) as first, count(*) as count,
            max(position) - first < count as is_unbroken,
            case when is_unbroken and min(value) = max(value) then min(value) end as steady
        from points
        group by series_id, case_id, metric
    ),

    unsorted as (
        select
            series_id,
            list(position::smallint) as runs,
            list({rounded("value")}) as readings,
            list(case when low > 0 then try_cast(200 * ln(low) as smallint) end) as lows,
            list(case when low > 0 then try_cast(200 * ln(high / low) as smallint) end) as widths
        from points
        where series_id in (select series_id from series where steady is null)
        group by series_id
    )

    select case_id, to_json({{
        metric: metric,
        first: first,
        count: count,
        steady: steady,
        runs: case when not is_unbroken then list_sort(runs) end,
        values: list_select(readings, ranks),
        low: list_select(lows, ranks),
        width: list_select(widths, ranks)
    }})::varchar
    from series
    left join (select *, list_grade_up(runs) as ranks from unsorted) using (series_id)
"""

_SPEEDUPS = f"""
    select case_id, list((position, value) order by position)
    from history
    inner join {POSITIONS} using (run_id)
    where metric = 'speedup'
    group by case_id
    having count(*) > 1
"""


def documents(
    database: DuckDBPyConnection, runs: Timeline, case_ids: Collection[str], episodes: Mapping[str, list[Row]]
) -> dict[str, str]:
    series = defaultdict(list)
    for case_id, text in database.execute(_SERIES, {"runs": runs.own_ids}).fetchall():
        series[case_id].append(text)
    marks = {case_id: json.dumps([_mark(row) for row in episodes.get(case_id, [])]) for case_id in case_ids}
    return {f"history-{each}": f'{{"series":[{",".join(series[each])}],"marks":{marks[each]}}}' for each in case_ids}


def _mark(episode: Row) -> Row:
    return {"metric": episode["metric"], "run": episode["first_run"], "kind": episode["kind"], "text": moved(episode)}


def sparklines(database: DuckDBPyConnection, runs: Timeline) -> dict[str, str]:
    """The points of an SVG polyline for each case's latest speedups."""
    latest = runs.own_ids[-_SPARKLINE_RUNS:]
    found = database.execute(_SPEEDUPS, {"runs": latest}).fetchall()
    return {case_id: _polyline(points, len(latest)) for case_id, points in found}


def _polyline(points: list[tuple[int, float]], runs: int) -> str:
    low, high = min(value for _, value in points), max(value for _, value in points)
    middle, span = (low + high) / 2, max(high - low, high * _LEAST_SPAN) or 1
    return " ".join(
        f"{position * _WIDTH / (runs - 1):.0f},{_HEIGHT * (0.5 - (value - middle) / span):.1f}"
        for position, value in points
    )
