"""Read a plain history: a CSV with the columns date, model, metric and value."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache, partial
from operator import itemgetter
from typing import NamedTuple, get_args

from compilewatch.contract.errors import suggest
from compilewatch.contract.names import Status
from compilewatch.store.exchange import units
from compilewatch.store.exchange.collected import refuse_many_runs
from compilewatch.store.exchange.context import FileContext
from compilewatch.store.exchange.dates import DateParser
from compilewatch.store.exchange.numbers import NumberParser, is_not_measured, shape_of
from compilewatch.store.exchange.rows import (
    FRACTIONAL_METRICS,
    STAGE_OF_METRIC,
    CaseFacts,
    ImportedRow,
    RunKey,
    check_range,
    parse_batch_size,
    parse_dtype,
    parse_mode,
)
from compilewatch.store.exchange.sheet import Sheet, line_error

HEADER = ("date", "model", "metric", "value")
_OPTIONAL = ("device", "mode", "dtype", "variant", "batch_size", "unit", "torch_version", "machine")
_CASE_COLUMNS = ("model", "metric", "mode", "dtype", "variant", "batch_size", "unit")
_REMEMBERED = 100_000  # distinct descriptions, each of which is then checked only once
_SPELLINGS_OF_A_DATE = 2  # allowed for, when the runs are counted before their dates are read
_STATUSES: dict[str, Status] = {status: status for status in get_args(Status)}


class _Description(NamedTuple):
    """What a row says besides its date and its value. Each night repeats it."""

    facts: CaseFacts
    metric: str
    unit: str


def read_csv(file: FileContext, sheet: Sheet) -> Iterator[ImportedRow]:
    chosen = file.choose_columns(sheet.columns, HEADER + _OPTIONAL)
    if file.options.date:
        file.note("ignored --date, because the file has its own dates")
    # A column that the file lacks is read from an empty cell, which is added to the end of each row.
    places = {name: sheet.columns.index(chosen[name]) if name in chosen else -1 for name in HEADER + _OPTIONAL}
    run_cells = itemgetter(*(places[name] for name in ("device", "machine", "torch_version")))
    case_cells = itemgetter(*(places[name] for name in _CASE_COLUMNS))
    dates, numbers = _parsers(file, sheet, places)
    origin = lru_cache(_REMEMBERED)(partial(_origin, file))
    describe = lru_cache(_REMEMBERED)(partial(_description, file, numbers))
    for line, cells in sheet.rows():
        cells.append("")
        try:
            date, text = dates.read(cells[places["date"]]), cells[places["value"]]
            if is_not_measured(text):
                _metric_of(cells[places["model"]], cells[places["metric"]])
                continue
            found = _measured(file, describe(*case_cells(cells)), text, numbers)
        except ValueError as error:
            raise line_error(file.path, line, error) from error
        if found:
            yield ImportedRow(file.path, line, *origin(date, *run_cells(cells)), *found)


def _parsers(file: FileContext, sheet: Sheet, places: dict[str, int]) -> tuple[DateParser, NumberParser]:
    """Go through the whole file, to settle how its dates and numbers are written."""
    dates, amounts = set[str](), set[str]()
    wanted = itemgetter(places["date"], places["metric"], places["value"])
    for _, cells in sheet.rows("Checking"):
        date, metric, value = wanted(cells)
        if date not in dates:
            dates.add(date)
            refuse_many_runs(len(dates) // _SPELLINGS_OF_A_DATE)
        if _metric(metric) in FRACTIONAL_METRICS:
            amounts.add(shape_of(value))
    return file.date_parser(dates), file.number_parser((text.removesuffix("%").strip() for text in amounts), sheet)


def _metric(text: str) -> str:
    return text.lower().replace(" ", "_")


def _metric_of(model: str, text: str) -> str:
    """Return a row's metric. Raise ValueError if it names no model or no metric."""
    if not model:
        raise ValueError("the model has no name")
    if (metric := _metric(text)) not in STAGE_OF_METRIC:
        raise ValueError(f"there is no metric {text!r}. {suggest(metric, STAGE_OF_METRIC).rstrip('.')}")
    return metric


def _origin(file: FileContext, date: datetime, device: str, machine: str, torch: str) -> tuple[RunKey, str | None]:
    """Return a row's run and its version of torch."""
    machine = file.setting("--machine", machine, file.options.machine) or "unknown"
    torch_version = file.setting("--torch", torch, file.options.torch_version)
    text = file.setting("--device", device, file.options.device) or "unknown"
    if (known := file.torch_device(text)) is None and device:
        file.note(f"kept {text!r} as a device with its own history, though torch has no device of that name")
    return RunKey(date, known or text.lower(), machine), torch_version


def _description(file: FileContext, numbers: NumberParser, *cells: str) -> _Description:
    row, options = dict(zip(_CASE_COLUMNS, cells, strict=True)), file.options
    metric = _metric_of(row["model"], row["metric"])
    facts = CaseFacts(
        stage=STAGE_OF_METRIC[metric],
        model=row["model"],
        mode=parse_mode(file.setting("--mode", row["mode"], options.mode)),
        dtype=parse_dtype(file.setting("--dtype", row["dtype"], options.dtype)),
        variant=file.setting("--variant", row["variant"], options.variant) or "default",
        batch_size=parse_batch_size(numbers.read(row["batch_size"])),
    )
    return _Description(facts, metric, row["unit"])


def _measured(
    file: FileContext, description: _Description, text: str, numbers: NumberParser
) -> tuple[CaseFacts, dict[str, float]] | None:
    """Return a row's case with its one value, or None if that was not measured."""
    facts, metric, unit = description
    if metric == "status":
        if (status := _STATUSES.get(text.lower())) is None:
            raise ValueError(f"there is no status {text!r}. {suggest(text, _STATUSES).rstrip('.')}")
        return facts._replace(status=status), {}
    is_percent = text.endswith("%") and metric.startswith("pct_")
    if (value := numbers.read(text[:-1].strip() if is_percent else text)) is None:
        return None
    converted = value / 100 if is_percent else units.convert(metric, value, unit)
    if converted != value and not is_percent:
        file.note(f"converted {metric} from {unit}")
    return facts, {metric: check_range(metric, converted)}
