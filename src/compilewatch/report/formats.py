"""A run's report, in each format."""

from duckdb import DuckDBPyConnection

from compilewatch.contract.errors import UsageError, suggest
from compilewatch.contract.home import Home
from compilewatch.report import exporters, failures, kernels, models, overview
from compilewatch.report.document import Section
from compilewatch.report.markdown import as_markdown
from compilewatch.report.text import as_text
from compilewatch.store.database import reading
from compilewatch.store.runs import find_run


def render_report(home: Home, run_id: str | None, output_format: str) -> str:
    """With no `run_id`, of the latest run."""
    formats = {"text": as_text, "markdown": as_markdown}
    if output_format not in formats:
        raise UsageError(f"There is no report format {output_format!r}. {suggest(output_format, formats)}")
    with reading(home) as database:
        return formats[output_format](_sections(database, find_run(database, run_id), home))


def _sections(database: DuckDBPyConnection, run_id: str, home: Home) -> list[Section]:
    return [
        *overview.sections(database, run_id),
        *models.sections(database, run_id),
        *kernels.sections(database, run_id),
        *exporters.sections(database, run_id),
        *failures.sections(database, run_id, home),
    ]
