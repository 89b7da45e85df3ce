"""Each suite's pass rate, speedup, compile time and memory: now, against the run before, and over time."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from compilewatch.report.html.timeline import POSITIONS, Timeline
from compilewatch.report.night import Night
from compilewatch.store.select import Row, select

_TOTALS = f"""
    select totals.*, position, runs.machine, run_id = $run as is_now
    from totals
    inner join {POSITIONS} using (run_id)
    inner join runs using (run_id)
    order by position, suite
"""

# The column of `totals`, its title and unit, and the column of `compare_summary` that says how it moved.
_TILES = [
    ("pass_rate", "Pass rate", "share", None),
    ("speedup", "Speedup", "x", "speedup_ratio"),
    ("cold_compile_s", "Cold compile time", "s", "cold_compile_ratio"),
    ("compiled_peak_mb", "Peak memory", "MB", "peak_memory_ratio"),
]


@dataclass(frozen=True)
class Suite:
    now: Row
    before: Row  # its row of `compare_summary`, or nothing
    tiles: list[Row]


def read(database: DuckDBPyConnection, night: Night, runs: Timeline) -> list[Suite]:
    rows = select(database, _TOTALS, night.run["run_id"], runs=runs.own_ids)
    compared = {row["suite"]: row for row in night.comparison}
    suites = [
        _suite(now, compared.get(now["suite"], {}), [row for row in rows if row["suite"] == now["suite"]])
        for now in rows
        if now["is_now"]
    ]
    return sorted(suites, key=lambda suite: -len(suite.tiles))  # models, then kernels, then exporters


def _suite(now: Row, before: Row, past: list[Row]) -> Suite:
    tiles = []
    for column, title, unit, ratio in _TILES:
        if now[column] is not None:
            alike = [row for row in past if row[column] is not None and (row["machine"] == now["machine"] or not ratio)]
            trend = {"runs": [row["position"] for row in alike], "values": [round(row[column], 4) for row in alike]}
            tile = {"title": title, "unit": unit, "value": now[column], "ratio": before.get(ratio or "")}
            tiles.append({**tile, "trend": {"unit": unit, **trend}})
    return Suite(now, before, tiles)
