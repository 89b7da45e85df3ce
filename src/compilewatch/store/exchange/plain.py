"""The plain history: a CSV with the columns date, model, metric and value."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from compilewatch.contract.errors import suggest
from compilewatch.contract.names import Status
from compilewatch.contract.records import ImportedCase
from compilewatch.store.exchange.dates import Dates
from compilewatch.store.exchange.entry import COVERAGE_METRICS, PERFORMANCE_METRICS, Entry, Given, checked, mode_named
from compilewatch.store.exchange.numbers import Numbers
from compilewatch.store.exchange.sheet import Sheet, problem

HEADER = ("date", "model", "metric", "value")
_METRICS = {*PERFORMANCE_METRICS, *COVERAGE_METRICS, "status"}
_STATUSES: dict[str, Status] = {status: status for status in get_args(Status)}


def entries(path: Path, sheet: Sheet, given: Given) -> Iterator[Entry]:
    dates = Dates(row["date"] for _, row in sheet.rows)
    numbers = Numbers((row["value"].removesuffix("%").strip() for _, row in sheet.rows), sheet.separator)
    for line, row in sheet.rows:
        try:
            date, case = dates.read(row["date"]), _case(row, numbers, given)
        except ValueError as error:
            raise problem(path, line, error) from error
        if case:
            device = (row.get("device") or given.device or "unknown").lower()
            machine = row.get("machine") or given.machine or "unknown"
            yield Entry(path, line, date, device, machine, row.get("torch_version") or given.torch_version, case)


def _case(row: dict[str, str], numbers: Numbers, given: Given) -> ImportedCase | None:
    metric, text = row["metric"].lower().replace(" ", "_"), row["value"]
    if not row["model"]:
        raise ValueError("the model has no name")
    if metric not in _METRICS:
        raise ValueError(f"there is no metric {row['metric']!r}. {suggest(metric, _METRICS).rstrip('.')}")
    status, measures = None, {}
    if metric == "status":
        if (status := _STATUSES.get(text.lower())) is None:
            raise ValueError(f"there is no status {text!r}. {suggest(text, _STATUSES).rstrip('.')}")
    else:
        is_percent = metric.startswith("pct_") and text.endswith("%")
        if (value := numbers.read(text[:-1].strip() if is_percent else text)) is None:
            return None
        measures[metric] = checked(metric, value / 100 if is_percent else value)
    return ImportedCase(
        stage="coverage" if metric in COVERAGE_METRICS else "performance",
        model=row["model"],
        mode=mode_named(row.get("mode") or given.mode or "inference"),
        dtype=(row.get("dtype") or given.dtype or "native").lower(),
        variant=row.get("variant") or "default",
        status=status,
        measures=measures,
    )
