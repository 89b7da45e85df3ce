"""Render a report as JSON. Other programs depend on these keys. Rows keep the column names of their views."""

from compilewatch.report.data.experiments import ExperimentReport
from compilewatch.report.data.run import RunReport
from compilewatch.report.rows import to_json
from compilewatch.report.sections.comparison import experiment_verdict
from compilewatch.report.sections.overview import verdict

_VIEWS = (
    *("results", "coverage", "accuracy", "speedups", "microbench", "exporters"),
    *("programs", "program_functions", "program_findings", "diagnoses", "workaround_checks"),
)


def as_json(report: RunReport, others: list[RunReport]) -> str:
    return to_json(_document(report) | {"other_runs": [_document(other) for other in others]})


def _document(report: RunReport) -> dict[str, object]:
    findings = report.findings_by_case
    document = {
        "run_id": report.run["run_id"],
        "verdict": verdict(report),
        "regressions": [{**row, "command": finding.command} for finding in findings for row in finding.episodes],
        "new_graph_breaks": [site for finding in findings for site in finding.new_breaks],
        "new_recompiles": [site for finding in findings for site in finding.new_recompiles],
        "run": report.run,
        "still_open": report.still_open,
        "recovered": report.recovered,
        "improvements": report.improvements,
        "suspects": report.suspects,
        "refuted": report.refuted,
        "flaky": report.flaky,
        "environment_events": report.environment_events,
        "no_baseline": report.no_baseline,
        "summary": report.summary,
        "previous_run": report.previous_run,
        "comparison": report.suite_changes,
        "graph_breaks": report.results.graph_breaks,
        "recompiles": report.results.recompiles,
        "trajectories": report.results.trajectories,
        "cache_checks": report.results.cache_checks,
        "profiles": report.results.profiles,
        "line_times": report.results.line_times,
        "tunings": report.results.tunings,
    }
    return document | {view: report.results.view(view) for view in _VIEWS}


def experiment_as_json(report: ExperimentReport) -> str:
    document = {
        "verdict": experiment_verdict(report),
        "runs": report.runs,
        "comparisons": report.comparisons,
        "divergences": report.divergences,
        "new_graph_breaks": report.new_graph_breaks,
        "code_changes": report.code_changes,
        "steps": report.steps,
        "bisection": report.bisection,
        "slowdown_causes": report.causes.time,
        "memory_causes": report.causes.memory,
        "compile_time_causes": report.causes.compile_time,
    }
    return to_json(report.experiment | document)
