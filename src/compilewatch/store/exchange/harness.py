"""Read the CSV and JSON Lines of PyTorch's benchmarks/dynamo harness."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from compilewatch.contract import limits
from compilewatch.contract.devices import CPU
from compilewatch.contract.errors import UsageError, suggest
from compilewatch.contract.records import ImportedCase
from compilewatch.contract.workloads import INFERENCE
from compilewatch.progress_bar import counting
from compilewatch.store.exchange import harness_names as names
from compilewatch.store.exchange.context import FileContext
from compilewatch.store.exchange.harness_file_name import FileName, parse_file_name
from compilewatch.store.exchange.numbers import NumberParser, is_not_measured
from compilewatch.store.exchange.rows import (
    CaseFacts,
    ImportedRow,
    RunKey,
    check_range,
    parse_batch_size,
    parse_dtype,
    parse_mode,
)
from compilewatch.store.exchange.sheet import Sheet, line_error

HEADER = ("dev", "name")
_FRACTIONAL = (
    *("speedup", "abs_latency", "compilation_latency", "pct_ops", "pct_time"),
    *("eager_peak_mem", "dynamo_peak_mem", "compression_ratio"),
)
_COLUMNS = (*HEADER, "batch_size", "accuracy", *_FRACTIONAL, *names.COUNTERS, *names.COVERAGE)
_ADDED_BY_USERS = ("torch_version", "machine")
_STATUSES = {word.lower(): word for word in names.STATUSES}
DefaultDate = Callable[[], datetime]


@dataclass(frozen=True)
class _Row:
    line: int
    settings: dict[str, str]  # backend, suite, dtype and mode, as far as they are known
    cells: dict[str, str]


def read_csv(file: FileContext, sheet: Sheet, default_date: DefaultDate) -> Iterator[ImportedRow]:
    name = parse_file_name(file.path.name)
    settings, date = _settings_from_name(file, name), _date(file, name, default_date)
    columns = file.choose_columns(sheet.columns, _COLUMNS + _ADDED_BY_USERS)
    places = {key: sheet.columns.index(column) for key, column in columns.items()}
    rows = (_Row(line, settings, {key: cells[at] for key, at in places.items()}) for line, cells in sheet.rows())
    amounts = (cells[places[key]] for _, cells in sheet.rows("Checking") for key in _FRACTIONAL if key in places)
    return _imported_rows(file, rows, file.number_parser(amounts, sheet), date)


def read_json_lines(file: FileContext, text: str, default_date: DefaultDate) -> Iterator[ImportedRow]:
    date = _date(file, parse_file_name(file.path.name), default_date)
    return _imported_rows(file, _json_rows(file, text), NumberParser([], "usual", "point"), date)


def _json_rows(file: FileContext, text: str) -> Iterator[_Row]:
    """A line holds one metric. A model's lines follow one another, and make one row of the CSV."""
    path, last = file.path, None
    contents = (found[0] for found in re.finditer("(?m)^.*", text))
    for line, content in counting(f"Reading {path.name!r}", enumerate(contents, 1), text.count("\n")):
        if not content.strip():
            continue
        try:
            settings, subject, metric, value = _parse(content)
        except json.JSONDecodeError as error:
            raise line_error(path, line, f"this is not a line of JSON ({error.msg})") from error
        except KeyError as error:
            raise line_error(path, line, f"the harness's record lacks {error}") from error
        except RecursionError as error:
            raise line_error(path, line, f"this is nested deeper than {limits.NESTING} levels") from error
        except (TypeError, ValueError, AttributeError) as error:
            raise line_error(path, line, f"this is not one of the harness's records ({error})") from error
        if metric not in _COLUMNS:
            file.note(f"ignored the metric {metric!r}")
        same_model = last and last.settings == settings and subject.items() <= last.cells.items()
        if not last or not same_model or metric in last.cells or metric in ("accuracy", "speedup", "graphs"):
            if last:
                yield last
            last = _Row(line, settings, subject)
        last.cells[metric] = value
    if last:
        yield last


def _parse(line: str) -> tuple[dict[str, str], dict[str, str], str, str]:
    if limits.is_too_deep(record := json.loads(line)):
        raise RecursionError
    json.dumps(record, ensure_ascii=False).encode()  # JSON can spell text that is not Unicode
    benchmark, model, metric = record["benchmark"], record["model"], record["metric"]
    settings = {
        "backend": model.get("backend"),
        "suite": (model.get("origins") or [None])[0],
        "dtype": benchmark.get("dtype"),
        "mode": benchmark.get("mode"),
    }
    extra = benchmark["extra_info"]
    subject = {"dev": str(extra["device"]), "name": str(model["name"]), "batch_size": str(extra.get("batch_size"))}
    [value] = metric["benchmark_values"] if "benchmark_values" in metric else metric["extra_info"]["benchmark_values"]
    return {key: str(each).lower() for key, each in settings.items() if each}, subject, str(metric["name"]), str(value)


def _settings_from_name(file: FileContext, name: FileName) -> dict[str, str]:
    if name.ignored_prefix:
        file.note(f"ignored {name.ignored_prefix!r} at the start of its name. --variant gives it its own history")
    if name.has_unknown_backend and not file.options.variant:
        file.note(f"took {name.settings['backend']!r} in its name for a backend. --variant sets another variant")
    if name.is_usual:
        return name.settings
    flags = {"mode": file.options.mode, "dtype": file.options.dtype}
    settings = {key: word for key, word in name.settings.items() if not flags.get(key)}
    for key in sorted(flags.keys() & settings.keys()):
        file.note(f"took the {key} {settings[key]} from its name. --{key} sets another")
    return settings


def _date(file: FileContext, name: FileName, default_date: DefaultDate) -> datetime:
    """Return --date, or else the date in the file's name, or else the default."""
    if file.options.date or name.date is None:
        date = file.options.date or default_date()
        if name.date and not name.date.replace("-", "").startswith(f"{date:%Y%m%d}"):
            file.note(f"ignored the date {name.date} in its name, because --date is given")
        return date
    try:
        date = file.date_parser([name.date]).read(name.date)
    except ValueError as error:
        raise UsageError(f"{file.path}: in its name, {error}, or give --date. Nothing was imported.") from error
    file.note(f"took the date {date:%Y-%m-%d} from its name. --date sets another")
    return date


def _imported_rows(
    file: FileContext, rows: Iterable[_Row], numbers: NumberParser, date: datetime
) -> Iterator[ImportedRow]:
    for row in rows:
        try:
            device = _device(file, row.cells["dev"])
            case = _case(file, row, device, numbers)
        except ValueError as error:
            raise line_error(file.path, row.line, error) from error
        if case:
            machine = file.setting("--machine", row.cells.get("machine"), file.options.machine) or "unknown"
            torch_version = file.setting("--torch", row.cells.get("torch_version"), file.options.torch_version)
            run = RunKey(date, device, machine)
            yield ImportedRow(file.path, row.line, run, torch_version, CaseFacts.of(case), case.measures)


def _device(file: FileContext, text: str) -> str:
    """Return the device of a row. The harness writes a torch device there, so other text is a fault."""
    given = file.options.device
    if device := file.torch_device(text):
        file.setting("--device", device, given)
        return device
    if text and not given:
        raise ValueError(f"{text!r} is not a torch device such as cpu or cuda. Correct it, or give --device")
    if text and given and text.lower() != given.lower():
        file.note(f"took the device {text!r} as {given}, which --device names")
    return file.torch_device(given or "") or (given or "unknown").lower()


def _configuration(file: FileContext, settings: dict[str, str]) -> dict[str, str | None]:
    """Return a case's mode, dtype, variant and suite. Those that neither the file nor a flag gives are noted."""
    options = file.options
    in_file = settings.get("dtype") and parse_dtype(settings["dtype"])
    chosen = {
        "mode": file.setting("--mode", settings.get("mode"), options.mode),
        "dtype": file.setting("--dtype", in_file, options.dtype and parse_dtype(options.dtype)),
        "variant": options.variant or (settings.get("backend") and names.variant_of(settings["backend"])),
    }
    defaults = {"mode": INFERENCE, "dtype": "native", "variant": "default"}
    if assumed := [f"--{key} {default}" for key, default in defaults.items() if not chosen[key]]:
        file.note(f"assumed {' '.join(assumed)}, because neither the file nor its name says")
    configuration = {key: chosen[key] or default for key, default in defaults.items()}
    return {**configuration, "mode": parse_mode(configuration["mode"]), "suite": settings.get("suite")}


def _case(file: FileContext, row: _Row, device: str, numbers: NumberParser) -> ImportedCase | None:
    """Return a row's case, or None if nothing in it was measured."""

    def number(column: str) -> float | None:
        return numbers.read(row.cells.get(column, ""))

    if not row.cells["name"]:
        raise ValueError("the model has no name")
    measures = {ours: number(theirs) for theirs, ours in names.COUNTERS.items()}
    status: str | None = "pass"
    detail = None
    if "accuracy" in row.cells:
        if is_not_measured(text := row.cells["accuracy"]):
            file.note(f"left out {row.cells['name']}, whose accuracy was not measured")
            return None
        if (word := _STATUSES.get(text.lower())) is None:
            choices = suggest(text, names.STATUSES).rstrip(".")
            raise ValueError(f"{text!r} is not one of the harness's accuracy values. {choices}")
        stage, status, detail = "accuracy", names.STATUSES[word], None if word == "pass" else word
    elif "speedup" in row.cells:
        stage, speedup, latency = "performance", number("speedup"), number("abs_latency")
        if speedup is None and latency is None:
            status = None
        elif speedup == 0 or not (speedup or latency):
            status, detail = "error", "no time was measured"
        # In these columns, a zero stands for "not measured".
        measures |= {"speedup": speedup, "compiled_ms": latency or None}
        measures |= {"eager_ms": (speedup and latency and speedup * latency) or None}
        measures |= {"cold_compile_s": number("compilation_latency") or None}
        if device != CPU:  # its figures for a CPU are 100 times too large
            for theirs, ours in (("eager_peak_mem", "eager_peak_mb"), ("dynamo_peak_mem", "compiled_peak_mb")):
                measures[ours] = (number(theirs) or 0) * names.MB_PER_GB or None
    elif "graphs" in row.cells:
        stage = "coverage"
        # Its profiler is broken on recent versions of torch, and then counts 0 or -1 operators.
        counted = (number("total_ops") or 0) > 0
        measures |= {column: number(column) for column in (names.COVERAGE if counted else ("graphs", "graph_calls"))}
    else:
        raise ValueError("there is no column accuracy, speedup or graphs, so it is unclear what was measured")

    if status not in ("pass", "mismatch", None):
        measures = {}  # the harness fills such a row with zeros
    checked = {metric: check_range(metric, value) for metric, value in measures.items() if value is not None}
    if not checked and (status is None or stage == "coverage"):
        file.note(f"left out {row.cells['name']}, which has no values")
        return None
    case = {"stage": stage, "model": row.cells["name"], "batch_size": parse_batch_size(number("batch_size"))}
    outcome = {"status": status, "detail": detail, "measures": checked}
    return ImportedCase.model_validate({**case, **_configuration(file, row.settings), **outcome})
