"""Add imported rows to the journal. Either all the new values are written, or none."""

import hashlib
import math
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC
from itertools import islice
from pathlib import Path
from typing import IO

from filelock import FileLock

from compilewatch.contract.errors import InfrastructureError
from compilewatch.contract.home import Home
from compilewatch.contract.records import ImportedCases, ImportStarted
from compilewatch.contract.regressions import RegressionSettings
from compilewatch.progress_bar import counting
from compilewatch.store import journal
from compilewatch.store.database import refuse_newer_home
from compilewatch.store.exchange.collected import CollectedRows
from compilewatch.store.exchange.rows import CaseFacts, ImportedRow
from compilewatch.store.exchange.sheet import line_error
from compilewatch.store.order import RunOrder, is_in_future

_CASES_PER_RECORD = 10_000  # a record is one line, and is read whole


@dataclass
class _ImportedRun:
    """One run's journal: the values that it has, and those to append."""

    started: ImportStarted
    path: Path
    is_new: bool = True
    known: dict[tuple[str, ...], dict[str, float | str]] = field(default_factory=dict)  # by case and stage
    added: dict[CaseFacts, dict[str, float]] = field(default_factory=dict)

    def add(self, facts: CaseFacts, measures: dict[str, float]) -> bool:
        """Queue a row if it has anything new, and say so. Raise ValueError if it contradicts what the run has."""
        key = (*facts.identity, facts.stage)
        is_new, known = key not in self.known, self.known.setdefault(key, {})
        values: dict[str, float | str] = {**measures}
        if facts.status:
            values["status"] = facts.status
        if facts.batch_size:
            if (size := known.get("batch_size", facts.batch_size)) != facts.batch_size:
                raise ValueError(
                    f"{facts.model} has the batch size {facts.batch_size} here, and already {size} for "
                    f"{self.started.started_at:%Y-%m-%d %H:%M}. A model has one batch size in a run, so give each "
                    "size its own model name or variant"
                )
            values["batch_size"] = facts.batch_size
        for metric, value in values.items():
            if (earlier := known.get(metric)) is None:
                known[metric], is_new = value, True
            elif not _is_same_value(earlier, value):
                raise ValueError(
                    f"{metric} of {facts.model} is {value} here, and already {earlier} for "
                    f"{self.started.started_at:%Y-%m-%d %H:%M}. Give another run another date or time"
                )
        if is_new:
            self.added[facts] = measures | self.added.get(facts, {})
        return is_new

    def add_row(self, row: ImportedRow) -> bool:
        try:
            if row.torch_version not in (None, earlier := self.started.torch_version):
                raise ValueError(
                    f"the run of {row.run.date:%Y-%m-%d %H:%M} already has torch {earlier or 'unknown'}, "
                    f"not {row.torch_version}. Give another run another date or time"
                )
            return self.add(row.facts, row.measures)
        except ValueError as error:
            raise line_error(row.path, row.line, error) from error

    def new_records(self) -> Iterator[ImportStarted | ImportedCases]:
        if self.is_new:
            yield self.started
        cases = (facts.with_measures(measures) for facts, measures in self.added.items())
        while portion := list(islice(cases, _CASES_PER_RECORD)):
            yield ImportedCases(cases=portion)


def add_to_journal(home: Home, rows: CollectedRows, track: str, settings: RegressionSettings) -> dict[str, int]:
    """Write the rows that are new, and return how many each run has gained, by run id."""
    refuse_newer_home(home)
    gained, sizes = {}, {}
    try:
        home.create()
        # The records wait in a file until all the rows have been checked.
        with FileLock(home.path / "publish.lock"), tempfile.TemporaryFile(dir=home.path) as waiting:
            order = RunOrder(home)
            for key in counting("Comparing with the stored runs", rows.runs, len(rows.runs)):
                first = next(rows.of_run(key))
                _refuse_future(first)
                run = _open_run(home, first, track, settings, order)
                if count := sum(map(run.add_row, rows.of_run(key))):
                    gained[run.started.run_id] = count
                    sizes[run.path] = sum(waiting.write(journal.line_of(record)) for record in run.new_records())
            waiting.seek(0)
            _write_all(sizes, waiting)
    except OSError as error:
        raise InfrastructureError(f"Cannot write to {home.path}: {error.strerror}. Nothing was imported.") from error
    return gained


def _refuse_future(row: ImportedRow) -> None:
    """Refuse a date that would put its run after those that are yet to be measured."""
    if is_in_future(date := row.run.date):
        raise line_error(
            row.path,
            row.line,
            f"the date {date.astimezone(UTC):%Y-%m-%d %H:%M} UTC is in the future. Correct it or this machine's clock, "
            "or give --timezone or --date-order if it was misread",
        )


def _open_run(home: Home, row: ImportedRow, track: str, settings: RegressionSettings, order: RunOrder) -> _ImportedRun:
    """Load or start a row's run. The id depends only on date, track, device and machine, so a re-import finds it."""
    date, device, machine = row.run
    tag = hashlib.sha256(repr((date.isoformat(), track, device, machine)).encode()).hexdigest()[:8]
    started = ImportStarted(
        run_id=f"{date:%Y%m%d-%H%M%S}-import-{tag}",
        started_at=date,
        ordered_at=order.by_date(date, prefer_late=False),
        track=track,
        device=device,
        torch_version=row.torch_version,
        machine=machine,
        regressions=settings,
    )
    run = _ImportedRun(started, home.journal(started.run_id))
    for record, _ in journal.read(run.path) if run.path.exists() else ():
        if isinstance(record, ImportStarted):
            run.started, run.is_new = record, False
        elif isinstance(record, ImportedCases):
            for case in record.cases:
                run.add(CaseFacts.of(case), case.measures)
    run.added.clear()
    return run


def _write_all(new_bytes: dict[Path, int], waiting: IO[bytes]) -> None:
    """Append to each journal its number of bytes from `waiting`. If one write fails, undo them all."""
    sizes: dict[Path, int] = {}
    try:
        for path, count in counting("Writing the journals", new_bytes.items(), len(new_bytes)):
            sizes[path] = path.stat().st_size if path.exists() else 0
            journal.append_lines(path, waiting.read(count))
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
