"""Add a kit's results to the journal, as a run that was measured and not merely imported."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC

from filelock import FileLock

from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.records import FORMAT, Result, RunChanged, RunStarted
from compilewatch.contract.stages import Stage
from compilewatch.store import journal
from compilewatch.store.database import refuse_newer_home
from compilewatch.store.exchange.results_file import ResultsFile
from compilewatch.store.order import RunOrder, is_in_future

_MAX_NAMED_CASES = 3
_Key = tuple[Stage, str]  # a stage and a case's id


def add_kit_results(
    home: Home, files: list[ResultsFile], track: str | None, say: Callable[[str], None]
) -> dict[str, int]:
    """Store the results that the home does not have yet, and return how many each run has gained, by run id.

    `track` replaces the one that a kit was made with. `say` is told what is missing.
    """
    refuse_newer_home(home)
    added = Counter[str]()
    try:
        home.create()
        with FileLock(home.path / "publish.lock"):
            for number, file in enumerate(files):
                run_id = file.started.run_id
                _refuse_future(file)
                _refuse_conflict(home, file, _stored_records(home, run_id), track)
                for copy in (each for each in files[:number] if each.started.run_id == run_id):
                    _refuse_conflict(home, file, [copy.started, *copy.results], None)
            for file in files:
                added[file.started.run_id] += _add_run(home, file, track, say)
    except OSError as error:
        raise InfrastructureError(f"Cannot write to {home.path}: {error.strerror}. Import again later.") from error
    return +added


def _stored_records(home: Home, run_id: str) -> list[journal.Record]:
    path = home.journal(run_id)
    return [record for record, _ in journal.read(path)] if path.exists() else []


def _refuse_future(file: ResultsFile) -> None:
    if is_in_future(started_at := file.started.started_at):
        raise UsageError(
            f"{file.path}: its run is dated {started_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC, which is in the future. "
            "If this machine's clock is right, correct `started_at` in the file's first line. Nothing was imported."
        )


def _refuse_conflict(home: Home, file: ResultsFile, records: Sequence[journal.Record], track: str | None) -> None:
    """Raise if the file cannot be added to `records`, which are those that are known under its run's id."""
    run_id, problem = file.started.run_id, None
    if not file.results:
        cause = (
            f" Its run ended with: {file.last_change.detail}" if file.last_change and file.last_change.detail else ""
        )
        raise UsageError(f"{file.path} has no whole result, so all are missing. Nothing was imported.{cause}")
    if not records:
        return
    first, stored = records[0], _by_key(records)
    if not isinstance(first, RunStarted) or first.started_at != file.started.started_at:
        problem = f"this home has another run with its id, {run_id}"
    elif (home.running / run_id).exists():
        problem = f"its run {run_id} is being continued on this machine. Wait for that, or stop it"
    elif track not in (None, first.plan.config.track):
        problem = f"its run is on the track {first.plan.config.track} already. Leave out --track, or retract {run_id}"
    elif any(_differs(stored.get(key), result) for key, result in _by_key(file.results).items()):
        problem = f"its run {run_id} is here already, with other results. To replace them, retract that run first"
    if problem:
        raise UsageError(f"{file.path}: {problem}. Nothing was imported.")


def _differs(stored: Result | None, new: Result) -> bool:
    return stored is not None and stored.model_dump_json() != new.model_dump_json()  # NaN is not equal to itself


def _by_key(records: Sequence[journal.Record]) -> dict[_Key, Result]:
    """Return the first result of each stage and case, in the order in which they were written."""
    results: dict[_Key, Result] = {}
    for record in records:
        if isinstance(record, Result):
            results.setdefault((record.stage, record.case_id), record)
    return results


def _add_run(home: Home, file: ResultsFile, track: str | None, say: Callable[[str], None]) -> int:
    started = file.started
    stored = _stored_records(home, started.run_id)
    known = _by_key(stored)
    new = [result for key, result in _by_key(file.results).items() if key not in known]
    missing = [key for key in file.missing if key not in known]
    if new:
        for name, content in file.files.items():
            (path := home.artifacts(started.run_id) / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        config = started.plan.config.model_copy(update={"track": track or started.plan.config.track})
        plan = started.plan.model_copy(update={"config": config})
        ordered_at = RunOrder(home).by_date(started.started_at, prefer_late=True)  # a kit's results are usually new
        started = started.model_copy(update={"format": FORMAT, "plan": plan, "ordered_at": ordered_at})
        journal.append(home.journal(started.run_id), *([] if stored else [started]), *new, _ending(file, missing))
    for note in _notes(file, missing):
        say(f"{file.path}: {note}.")
    return len(new)


def _ending(file: ResultsFile, missing: list[_Key]) -> RunChanged:
    """Return the run's state. It is never `running`, because no process of this machine would end it."""
    last = file.last_change
    changed_at = last.changed_at if last else file.started.started_at
    if not missing:
        return RunChanged(changed_at=changed_at, state="completed")
    if last and last.state in ("failed", "interrupted") and not file.cut_off_line:
        return last
    return RunChanged(changed_at=changed_at, state="interrupted", detail="its results file ends before the run did")


def _notes(file: ResultsFile, missing: list[_Key]) -> list[str]:
    plan, notes = file.started.plan, []
    if file.cut_off_line:
        notes.append(f"it is cut off in line {file.cut_off_line}, which was left out")
    if missing:
        parts = []
        for stage, count in Counter(stage for stage, _ in missing).items():
            labels = [plan.cases[each].label for where, each in missing if where == stage and each in plan.cases]
            more = f" and {count - _MAX_NAMED_CASES} more" if count > _MAX_NAMED_CASES else ""
            parts.append(f"{stage} of {', '.join(labels[:_MAX_NAMED_CASES])}{more}" if labels else stage)
        notes.append(f"missing are {len(missing)} of {len(file.expected)} results: {'; '.join(parts)}")
        if (last := file.last_change) and last.detail:
            notes.append(
                f"its run was {last.state.replace('failed', 'stopped')}: {last.detail.splitlines()[0].rstrip('.')}"
            )
        notes.append("copy the file again, or finish the run with `python run.py` in its kit. Then import it again")
    return notes
