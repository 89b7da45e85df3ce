"""Render the report of a run or an experiment in the format that the user asked for."""

import contextlib
from collections.abc import Iterator, Sequence

from duckdb import DuckDBPyConnection

from compilewatch.contract.errors import CompilewatchError, UsageError, suggest
from compilewatch.contract.home import Home
from compilewatch.progress_bar import working
from compilewatch.report.data.experiments import ExperimentReport, read_experiment_report
from compilewatch.report.data.run import RunReport, read_run_report
from compilewatch.report.html.page import as_html, empty_page
from compilewatch.report.json_report import as_json, experiment_as_json
from compilewatch.report.junit import as_junit, experiment_as_junit
from compilewatch.report.markdown import as_markdown
from compilewatch.report.progress import Progress
from compilewatch.report.sections import experiment_sections, night_sections
from compilewatch.report.sections.comparison import experiment_verdict
from compilewatch.report.sections.overview import verdict
from compilewatch.report.text import as_text
from compilewatch.store.database import reading, retry_if_rebuilt
from compilewatch.store.runs import experiment_of, find_run, has_runs

_FORMATS = ("text", "markdown", "html", "json", "junit")


@retry_if_rebuilt
def render_report(home: Home, run_id: str | None, output_format: str, others: Sequence[str] = ()) -> str:
    """Return a run's report, or that of the experiment that it is part of. With no `run_id`, take the latest run.

    With `others`, further runs of the same night, it covers them all and starts with the one that looks worst.
    """
    if output_format not in _FORMATS:
        raise UsageError(f"There is no report format {output_format!r}. {suggest(output_format, _FORMATS)}")
    with working("Writing the report"), reading(home) as database:
        if output_format == "html" and run_id is None and not has_runs(database):
            return empty_page()  # so that a published page says so, and does not stay as it was
        return _render(_read(database, run_id, others), home, output_format)


@retry_if_rebuilt
def render_verdict(home: Home, run_id: str) -> str:
    """Return the one-line summary with which a report starts."""
    with reading(home) as database:
        return _verdict(_read(database, run_id))


def write_html_report(home: Home, run_id: str, progress: Progress) -> None:
    """Write the HTML report. The results are already stored, so a failure here does not fail the run."""
    with _tolerating_failure(progress):
        _write_page(home, run_id, render_report(home, run_id, "html"))


@retry_if_rebuilt
def write_and_summarize(home: Home, run_id: str, progress: Progress) -> tuple[str, str]:
    """Write the HTML report, and return its one-line verdict and the Markdown report. All three share one reading."""
    with working("Writing the report"), reading(home) as database:
        report = _read(database, run_id)
        with _tolerating_failure(progress):
            _write_page(home, run_id, _render(report, home, "html"))
        return _verdict(report), _render(report, home, "markdown")


def _verdict(report: ExperimentReport | list[RunReport]) -> str:
    return verdict(report[0]) if isinstance(report, list) else experiment_verdict(report)


@contextlib.contextmanager
def _tolerating_failure(progress: Progress) -> Iterator[None]:
    try:
        yield
    except (CompilewatchError, OSError) as error:
        progress.say(f"The HTML report was not written: {error}")


def _write_page(home: Home, run_id: str, page: str) -> None:
    home.artifacts(run_id).mkdir(parents=True, exist_ok=True)
    home.report(run_id).write_text(page, encoding="utf-8")


def _read(
    database: DuckDBPyConnection, run_id: str | None, others: Sequence[str] = ()
) -> ExperimentReport | list[RunReport]:
    run_id = find_run(database, run_id)
    if experiment := experiment_of(database, run_id):
        return read_experiment_report(database, experiment)
    reports = [read_run_report(database, each) for each in (run_id, *others)]
    return sorted(reports, key=lambda report: (not report.new_count, not report.still_open, not report.failing_count))


def _render(report: ExperimentReport | list[RunReport], home: Home, output_format: str) -> str:
    if isinstance(report, list):
        return _render_runs(report, home, output_format)
    return _render_experiment(report, home, output_format)


def _render_runs(reports: list[RunReport], home: Home, output_format: str) -> str:
    if output_format == "html":
        return as_html(reports[0], home, reports[1:])
    if output_format == "json":
        return as_json(reports[0], reports[1:])
    if output_format == "junit":
        return as_junit(reports)
    return (as_text if output_format == "text" else as_markdown)(night_sections(reports, home))


def _render_experiment(report: ExperimentReport, home: Home, output_format: str) -> str:
    if output_format == "html":
        return as_html(read_run_report(report.head_results.database, report.head_results.run_id), home)
    if output_format == "json":
        return experiment_as_json(report)
    if output_format == "junit":
        return experiment_as_junit(report, home)
    return (as_text if output_format == "text" else as_markdown)(experiment_sections(report, home))
