"""A report for programs: the views' own rows, under their own column names."""

import json

from duckdb import DuckDBPyConnection

from compilewatch.report.experiments import Experiment
from compilewatch.report.night import Night
from compilewatch.report.overview import verdict
from compilewatch.report.rows import plain
from compilewatch.store.select import select

_VIEWS = ("results", "coverage", "accuracy", "speedups", "microbench", "exporters")


def as_json(database: DuckDBPyConnection, night: Night) -> str:
    run_id = night.run["run_id"]
    report = {
        "run_id": run_id,
        "verdict": verdict(night),
        "regressions": [
            {**episode, "command": finding.command} for finding in night.findings for episode in finding.episodes
        ],
        **{name: value for name, value in vars(night).items() if name != "findings"},
        **{view: select(database, f"from {view} where run_id = $run order by model", run_id) for view in _VIEWS},
    }
    return json.dumps(plain(report), indent=2) + "\n"


def experiment_as_json(experiment: Experiment) -> str:
    parts = {name: value for name, value in vars(experiment).items() if name != "about"}
    return json.dumps(plain({**experiment.about, "verdict": experiment.verdict, **parts}), indent=2) + "\n"
