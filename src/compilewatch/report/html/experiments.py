"""The comparisons, confirmations and bisections that the page holds."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from compilewatch.contract.home import Home
from compilewatch.report import bisection, comparison
from compilewatch.report.document import Section
from compilewatch.report.experiments import Experiment, read_experiment
from compilewatch.report.night import Night
from compilewatch.store.select import Row

# Each takes a moment to read, and every run writes a report. The rest are listed, and have reports of their own.
_MOST_RELATED, _MOST_OTHERS, _MOST_LISTED = 10, 3, 100


@dataclass(frozen=True)
class Shown:
    experiment: Experiment
    sections: list[Section]  # of its text report


def listed(database: DuckDBPyConnection) -> list[Row]:
    found = database.execute("select experiments from experiments order by started_at desc limit ?", [_MOST_LISTED])
    return [row for (row,) in found.fetchall()]


def read(database: DuckDBPyConnection, night: Night, latest: list[Row], home: Home) -> dict[str, Shown]:
    """An experiment's own report holds only that. A night's has those on its findings, and the latest others."""
    if night.run["experiment"]:
        wanted = [night.run["experiment"]]
    else:
        related = [each.lead["bisection"] for each in night.findings]
        related += [row["run_id"] for row in latest if row["parent_run"] == night.run["run_id"]]
        related += [row["bisection"] for row in night.still_open]
        others = [row["run_id"] for row in latest if row["parent_run"] is None]
        wanted = [*dict.fromkeys(filter(None, related))][:_MOST_RELATED] + others[:_MOST_OTHERS]
    return {run_id: _shown(read_experiment(database, run_id), home) for run_id in dict.fromkeys(wanted)}


def _shown(experiment: Experiment, home: Home) -> Shown:
    kind = bisection if experiment.about["kind"] == "bisect" else comparison
    return Shown(experiment, kind.sections(experiment, home))
