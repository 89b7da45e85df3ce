"""Give a watched program its status."""

import hashlib
import signal
from collections import defaultdict
from pathlib import Path

from compilewatch.contract.home import Home
from compilewatch.contract.measurements import (
    CompiledFunction,
    DynamoEvent,
    Environment,
    Outcome,
    Program,
    ProgramFinding,
)
from compilewatch.contract.names import Status
from compilewatch.contract.records import Result
from compilewatch.contract.stages import WATCH
from compilewatch.engine.watch import process_log
from compilewatch.engine.watch.process_log import Activity, Event
from compilewatch.watching import times
from compilewatch.watching.findings import FunctionLog
from compilewatch.watching.launch import END_FILE, START_FILE, ProgramEnd, ProgramStart

_FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
_SHELL_SIGNAL_OFFSET = 128  # a shell exits with this plus the number of the signal that ended its command


def log_folder(artifacts: Path, case_id: str, *, is_checked: bool = True) -> Path:
    """Return the folder for a program's logs. Its further runs, which check nothing, share another."""
    return artifacts / f"{case_id}-{'watch' if is_checked else 'round'}"


def read_events(folder: Path) -> list[Event]:
    return [event for file in sorted(folder.glob("*.jsonl")) for event in process_log.read_process(file)[0]]


def read_end(folder: Path) -> ProgramEnd | None:
    """Return how the program ended. A kill or a full disk may have kept that from being written."""
    written = (folder / END_FILE).read_bytes() if (folder / END_FILE).exists() else None
    return ProgramEnd.model_validate_json(written) if written else None


def attached_result(home: Home, run_id: str, case_id: str) -> Result:
    """Return the result of a program that `compilewatch watch` ran as its own child, with its environment."""
    folder = log_folder(home.artifacts(run_id), case_id)
    outcome = read_outcome(folder, str(folder.relative_to(home.path)), with_environment=True)
    return Result(stage=WATCH, case_id=case_id, outcome=outcome, seconds=outcome.program and outcome.program.seconds)


def read_outcome(
    folder: Path, stored_folder: str, cut_short: Outcome | None = None, *, with_environment: bool = False
) -> Outcome:
    """Return the outcome that a program's logs give. `cut_short` is the reason if the launch itself did not finish."""
    if not (folder / START_FILE).exists():
        return cut_short or Outcome(status="inconclusive", detail="the program was not started")
    start = ProgramStart.model_validate_json((folder / START_FILE).read_bytes())
    end = read_end(folder)
    processes = [process_log.read_process(file) for file in sorted(folder.glob("*.jsonl"))]
    events = [event for events, _ in processes for event in events]
    by_function: dict[object, list[Event]] = defaultdict(list)
    for event in filter(lambda each: each["function"], events):
        by_function[event["rank"], *event["function"]].append(event)
    logs = [FunctionLog(each, stored_folder, start.time) for each in by_function.values()]
    program = _program(start, end, logs, events)
    status, detail = (
        _wrong_result(program)
        or _failure(end, cut_short, {activity for _, activity in processes})
        or (
            start.is_eager
            and ("inconclusive", "it ran as the reference, with the compiler off, so there was nothing to check")
        )
        or _not_all_seen(folder, end, logs)
        or _targets_not_seen(start, events, folder)
        or _nothing_proven(program, folder)
        or ("pass", _limits_of_a_pass(program, end, logs))
    )
    if not program.is_complete or status not in ("pass", "inconclusive"):  # such times do not compare with others
        program = program.model_copy(update=dict.fromkeys(["run_s", "cold_compile_s", "step_ms", "speedup"]))
    described = next((each for each in events if each["kind"] == "environment" and with_environment), None)
    environment = described and Environment(**{key: described[key] for key in Environment.model_fields})
    return Outcome(status=status, detail=detail, program=program, environment=environment or None)


def _program(start: ProgramStart, end: ProgramEnd | None, logs: list[FunctionLog], events: list[Event]) -> Program:
    own_faults = [each["detail"] for each in events if each["kind"] == "own fault"]
    logs = [] if start.is_eager else logs
    functions = [log.summary() for log in logs]
    findings = [finding for log in logs for finding in log.findings()]
    for trace in own_faults[:1]:
        findings.append(ProgramFinding(kind="own_fault", detail=trace[-2000:], count=len(own_faults)))
    compile_s, checking_s = (_on_slowest_rank(functions, name) for name in ("compile_s", "checking_s"))
    is_cold = bool(functions) and not any(each.cache_hits for each in functions)
    return Program(
        command=start.command,
        exit_code=end.exit_code if end else None,
        is_complete=end is not None and (end.limit_reached == "max_calls" if end.limit_reached else end.exit_code == 0),
        was_interrupted=end is not None and end.was_interrupted,
        seconds=end.seconds if end else None,
        compile_s=compile_s,
        checking_s=checking_s,
        cold_compile_s=compile_s if is_cold else None,
        run_s=max(0, end.seconds - compile_s - checking_s) if end and not start.is_eager else None,
        step_ms=times.step_ms(events, was_checked=checking_s > 0),
        speedup=times.overall_speedup(functions),
        compiled_calls=sum(each.calls for each in functions),
        checked_calls=sum(each.checked_calls for each in functions),
        eager_fallbacks=sum(each.eager_calls for each in functions),
        functions=functions,
        findings=findings,
        breaks=_sites(logs, "graph_break"),
        recompiles=_sites(logs, "recompile"),
        skipped_frames=_sites(logs, "skipped_frame"),
        source_hash=_source_hash(events),
    )


def _source_hash(events: list[Event]) -> str | None:
    hashes = {each for event in events if event["kind"] == "sources" for each in event["hashes"]}
    return hashlib.sha256("".join(sorted(hashes)).encode()).hexdigest()[:16] if hashes else None


def _on_slowest_rank(functions: list[CompiledFunction], name: str) -> float:
    ranks = {each.rank for each in functions}
    return max((sum(getattr(each, name) for each in functions if each.rank == rank) for rank in ranks), default=0)


def _sites(logs: list[FunctionLog], kind: str) -> list[DynamoEvent]:
    """Return one entry per line and reason. Ranks repeat each other, so it has the count of the one with the most."""
    by_place: dict[object, dict[int | None, list[DynamoEvent]]] = defaultdict(lambda: defaultdict(list))
    for log in logs:
        for site in log.sites(kind):
            by_place[site.file, site.line, site.reason][log.rank].append(site)
    busiest = [max(ranks.values(), key=lambda sites: sum(each.count for each in sites)) for ranks in by_place.values()]
    totals = ({name: sum(getattr(each, name) for each in sites) for name in ("count", "seconds")} for sites in busiest)
    return [sites[0].model_copy(update=total) for sites, total in zip(busiest, totals, strict=True)]


def _wrong_result(program: Program) -> tuple[Status, str] | None:
    statuses: tuple[Status, ...] = ("mismatch", "error")
    for status in statuses:
        if found := [each for each in program.findings if each.kind == status]:
            first = min(found, key=lambda each: each.call or 0)
            rank = "" if first.rank is None else f" on rank {first.rank}"
            call = f"call {first.call} of " if first.call else ""
            return status, f"{call}{first.function}{rank}: {first.detail}"
    return None


def _failure(end: ProgramEnd | None, cut_short: Outcome | None, doing: set[Activity]) -> tuple[Status, str] | None:
    """Say how the program ended, unless it ended well. `doing` is what its processes were doing last."""
    if end is None:
        return (cut_short.status, str(cut_short.detail)) if cut_short else ("inconclusive", "its end was not recorded")
    if end.signal_passed_on:
        return "inconclusive", f"it was stopped with {end.signal_passed_on}. No wrong result was found until then"
    if end.exit_code == 0 or end.limit_reached:
        return None
    number = -end.exit_code if end.exit_code < 0 else end.exit_code - _SHELL_SIGNAL_OFFSET
    names = {each.value: each.name for each in signal.Signals}
    how = f"died of {names.get(number, number)}" if end.exit_code < 0 else f"exited with status {end.exit_code}"
    output = f". Its last output:\n{end.last_output}" if end.last_output else ""
    if end.was_interrupted:
        return "inconclusive", f"it was stopped with {names[number]}. No wrong result was found until then"
    if Activity.CHECKING in doing and number in (*_FATAL_SIGNALS, signal.SIGKILL):
        advice = "If it also dies with --no-check, a compiled kernel may have overwritten memory"
        if number == signal.SIGKILL:
            advice = "The machine may have run out of memory. Free some, or watch it with --no-check"
        return "inconclusive", f"the program {how} during one of our checks. {advice}{output}"
    if Activity.COMPILED_CALL in doing and number in _FATAL_SIGNALS:
        return "crash", f"the program {how} inside a compiled call{output}"
    return "crash" if end.exit_code == -signal.SIGKILL else "eager_error", f"the program {how}{output}"


def _not_all_seen(folder: Path, end: ProgramEnd | None, logs: list[FunctionLog]) -> tuple[Status, str] | None:
    """A pass means that every compiled graph that ran was checked, with its gradients if it had any."""
    if not process_log.is_whole(folder):
        detail = "some of what was seen could not be written, as on a full disk. Make room, and watch it again"
        return "inconclusive", detail
    if end and end.left_running:
        names = ", ".join(sorted(set(end.left_running)))
        return "inconclusive", f"it left {names} running, whose further calls were not seen. End the script with `wait`"
    if gaps := [gap for log in logs if (gap := log.gap())]:
        others = f" {len(gaps) - 1} more of its functions or ranks have such a gap." if len(gaps) > 1 else ""
        return "inconclusive", gaps[0] + others
    return None


def _targets_not_seen(start: ProgramStart, events: list[Event], folder: Path) -> tuple[Status, str] | None:
    if any(each["kind"] == "hook lost" for each in events):
        return "inconclusive", "it replaced Python's profiling hook, so --compile did not see its later calls"
    seen = {target for each in events if each["kind"] == "target" for target in each["targets"]}
    has_started = (folder / process_log.IMPORTED_TORCH).exists() and not (folder / process_log.NOT_INSTALLED).exists()
    if has_started and (missing := [target for target in start.targets if target not in seen]):
        return "inconclusive", f"it called nothing in {', '.join(missing)} that computes with tensors. Check the name"
    return None


def _limits_of_a_pass(program: Program, end: ProgramEnd | None, logs: list[FunctionLog]) -> str | None:
    notes = [f"it was stopped at its {end.limit_reached}"] if end and end.limit_reached else []
    if refused := sum(each.refused_calls for each in program.functions):
        notes.append(f"{refused} of its calls could not be checked")
    if names := sorted({log.summary().function for log in logs if log.has_only_graph_checks}):
        notes.append(f"of {', '.join(names)}, only the graphs were checked")
    return "; ".join(notes) or None


def _nothing_proven(program: Program, folder: Path) -> tuple[Status, str] | None:
    if program.checked_calls:
        return None
    if program.compiled_calls > program.eager_fallbacks:
        return "inconclusive", "no call was checked"
    if program.compiled_calls:
        causes = [*program.skipped_frames, *program.breaks]
        return "inconclusive", "nothing was captured" + (f": {causes[0].reason}" if causes else "")
    if program.functions:
        return "inconclusive", "it gave a function to torch.compile, but never called it"
    if (folder / process_log.NOT_INSTALLED).exists():
        error = (folder / process_log.NOT_INSTALLED).read_text(encoding="utf-8")
        return "inconclusive", f"compilewatch could not start in its Python, which may be too old: {error}"
    if (folder / process_log.IMPORTED_TORCH).exists():
        return "inconclusive", "it never called torch.compile"
    if (folder / process_log.STARTED_PYTHON).exists():
        return "inconclusive", "it never imported torch, or did so only in a Python that ignores PYTHONPATH"
    cause = "it started no Python, or one that ignores PYTHONPATH, as with -I, -E or -S"
    return "inconclusive", f"compilewatch could not get into it: {cause}"
