"""Add imported rows to the journal. Either all the new values are written, or none."""

import hashlib
import math
import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from compilewatch.contract import limits
from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.records import ImportedCase, ImportedCases, ImportStarted
from compilewatch.contract.regressions import RegressionSettings
from compilewatch.store import journal
from compilewatch.store.database import refuse_newer_home
from compilewatch.store.exchange.rows import ImportedRow
from compilewatch.store.exchange.sheet import line_error
from compilewatch.store.order import RunOrder, is_in_future
from compilewatch.store.rows import identity


@dataclass
class _ImportedRun:
    """One run's journal: the values that it has, and the cases to append."""

    started: ImportStarted
    path: Path
    is_new: bool = True
    known: dict[tuple[str, ...], float | str] = field(default_factory=dict)  # by case, stage and metric
    added: list[ImportedCase] = field(default_factory=list)

    def add(self, case: ImportedCase) -> None:
        """Queue a case if it has a new value. Raise ValueError if it contradicts one that the run has."""
        values: dict[str, float | str] = {"planned": 1, **case.measures}
        if case.status:
            values["status"] = case.status
        key, is_new = (*identity(case), case.stage), False
        if case.batch_size:
            if (size := self.known.get((*key, "batch_size"), case.batch_size)) != case.batch_size:
                raise ValueError(
                    f"{case.model} has the batch size {case.batch_size} here, and already {size} for "
                    f"{self.started.started_at:%Y-%m-%d %H:%M}. A model has one batch size in a run, so give each "
                    "size its own model name or variant"
                )
            values["batch_size"] = case.batch_size
        for metric, value in values.items():
            if (earlier := self.known.get((*key, metric))) is None:
                self.known[*key, metric], is_new = value, True
            elif not _is_same_value(earlier, value):
                raise ValueError(
                    f"{metric} of {case.model} is {value} here, and already {earlier} for "
                    f"{self.started.started_at:%Y-%m-%d %H:%M}. Give another run another date or time"
                )
        if is_new:
            self.added.append(case)


def add_to_journal(home: Home, rows: list[ImportedRow], track: str, settings: RegressionSettings) -> dict[str, int]:
    """Write the rows that are new, and return how many each run has gained, by run id."""
    if (count := len({(each.date, each.device, each.machine) for each in rows})) > limits.IMPORTED_RUNS:
        raise UsageError(
            f"The files hold {count:,} runs, one for each date and time, and the limit is {limits.IMPORTED_RUNS:,}. "
            "Give the rows of one run the same time, or import it in parts. Nothing was imported."
        )
    refuse_newer_home(home)
    try:
        home.create()
        with FileLock(home.path / "publish.lock"):
            runs: dict[tuple[datetime, str, str], _ImportedRun] = {}
            order = RunOrder(home)
            for row in rows:
                key = (row.date, row.device, row.machine)
                run = runs.get(key) or runs.setdefault(key, _open_run(home, row, track, settings, order))
                try:
                    _refuse_future(row.date)
                    if row.torch_version not in (None, earlier := run.started.torch_version):
                        raise ValueError(
                            f"the run of {row.date:%Y-%m-%d %H:%M} already has torch {earlier or 'unknown'}, "
                            f"not {row.torch_version}. Give another run another date or time"
                        )
                    run.add(row.case)
                except ValueError as error:
                    raise line_error(row.path, row.line, error) from error
            changed = [run for run in runs.values() if run.added]
            _write_all(changed)
    except OSError as error:
        raise InfrastructureError(f"Cannot write to {home.path}: {error.strerror}. Nothing was imported.") from error
    return {run.started.run_id: len(run.added) for run in changed}


def _refuse_future(date: datetime) -> None:
    """Raise ValueError for a date that would put its run after those that are yet to be measured."""
    if is_in_future(date):
        raise ValueError(
            f"the date {date.astimezone(UTC):%Y-%m-%d %H:%M} UTC is in the future. Correct it or this machine's clock, "
            "or give --timezone or --date-order if it was misread"
        )


def _open_run(home: Home, row: ImportedRow, track: str, settings: RegressionSettings, order: RunOrder) -> _ImportedRun:
    """Load or start a row's run. The id depends only on date, track, device and machine, so a re-import finds it."""
    tag = hashlib.sha256(repr((row.date.isoformat(), track, row.device, row.machine)).encode()).hexdigest()[:8]
    started = ImportStarted(
        run_id=f"{row.date:%Y%m%d-%H%M%S}-import-{tag}",
        started_at=row.date,
        ordered_at=order.by_date(row.date, prefer_late=False),
        track=track,
        device=row.device,
        torch_version=row.torch_version,
        machine=row.machine,
        regressions=settings,
    )
    run = _ImportedRun(started, home.journal(started.run_id))
    for record, _ in journal.read(run.path) if run.path.exists() else ():
        if isinstance(record, ImportStarted):
            run.started, run.is_new = record, False
        elif isinstance(record, ImportedCases):
            for case in record.cases:
                run.add(case)
    run.added.clear()
    return run


def _write_all(runs: list[_ImportedRun]) -> None:
    """Append to each run's journal. If one write fails, undo them all."""
    sizes: dict[Path, int] = {}
    try:
        for run in runs:
            sizes[run.path] = 0 if run.is_new else run.path.stat().st_size
            journal.append(run.path, *([run.started] if run.is_new else []), ImportedCases(cases=run.added))
    except BaseException:
        for path, size in sizes.items():
            if size:
                os.truncate(path, size)
            else:
                path.unlink(missing_ok=True)
        raise


def _is_same_value(first: float | str, second: float | str) -> bool:
    if isinstance(first, str) or isinstance(second, str) or (first % 1 == 0 and second % 1 == 0):
        return first == second
    # The harness writes a figure in full to JSON, and with six decimals to CSV.
    return math.isclose(first, second, rel_tol=1e-4, abs_tol=2e-6)
