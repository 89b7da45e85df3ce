"""The cases that did not pass in a run, with their logs and repro scripts."""

from compilewatch.contract.home import Home
from compilewatch.contract.stages import WATCH
from compilewatch.report.data.results import RunResults
from compilewatch.report.document import Block, Facts
from compilewatch.report.sections.hunting import is_unjudged_operator
from compilewatch.report.wording import label
from compilewatch.store.select import Row

_MOST_NAMES = 10


def blocks(results: RunResults, home: Home, *, with_programs: bool = True) -> list[Block]:
    """Leave out the watched programs if their own section is on the same page, since that has their failures."""
    shown = [row for row in results.failures if with_programs or row["stage"] != WATCH]
    shown = [row for row in shown if not (is_unjudged_operator(row) or row["case_id"] in results.diagnosed_faults)]
    failures: list[Block] = [_facts(result, home) for result in shown]
    if missing := sorted({label(row) for row in results.planned if row["status"] == "missing" and row["model"]}):
        more = f", and {len(missing) - _MOST_NAMES} more" if len(missing) > _MOST_NAMES else ""
        failures.append(f"Planned, and without a result: {', '.join(missing[:_MOST_NAMES])}{more}.")
    return failures


def _facts(result: Row, home: Home) -> Facts:
    files = {key: str(home.path / result[key]) for key in ("repro", "log") if result[key]}
    title = f"{label(result)}: {result['status']} in {result['stage']}"
    return Facts(title, {"detail": result["detail"], "blame": result["blame"], **files})
