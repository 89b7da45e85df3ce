"""Compile and check a call that the program has made eagerly, and log the result as the watcher logs its own."""

import contextlib
import os
import threading
import time
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from traceback import walk_stack
from typing import Any

import torch

from compilewatch.engine.check import check
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.compile.sites import SiteFinder
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import dynamo
from compilewatch.engine.internals.replay import as_intermediate
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.machine import describe_environment
from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.replay.containment import silenced
from compilewatch.engine.subjects.reachable import Reachable
from compilewatch.engine.watch.eager.input_kinds import InputKind, TriedKinds
from compilewatch.engine.watch.eager.targets import EagerCall, Name, Targets
from compilewatch.engine.watch.process_log import Activity, Counts
from compilewatch.engine.watch.reporter import Reporter

Unwatched = Callable[[], contextlib.AbstractContextManager[None]]
_KINDS_OF_FINDING = {"mismatch": "mismatch", "crash": "mismatch", "error": "error"}
_LEAST_SHARERS = 10  # of the budget, so that the first functions to be called do not take it all
_NOTHING_TO_COMPARE = ("nothing_captured", "no_results")


@dataclass(eq=False)
class TargetFunction:
    """A function, or a class of module, among the targets."""

    place: tuple[str, str, int]
    targets: tuple[str, ...]
    calls: int = 0
    is_judged: bool = False  # whether a check has found it right or wrong
    further_seconds: float = 0  # of the checks after its first
    tried: TriedKinds = field(default_factory=TriedKinds)
    is_wrong: bool = False
    logged: set[object] = field(default_factory=set)  # what is to be logged only once

    @property
    def computes(self) -> bool:
        """Whether it has been seen to compute with tensors. Only such calls are counted."""
        return self.calls > 0


@dataclass(frozen=True)
class FinishedCall:
    function: TargetFunction
    call: EagerCall
    kind: InputKind
    frame: types.FrameType
    effect: str | None
    outside_code: set[types.CodeType]


class EagerChecks:
    """`unwatched` gives a context in which the watcher does not see what is compiled."""

    def __init__(self, targets: Targets, reporter: Reporter, seconds: float, unwatched: Unwatched) -> None:
        self._targets, self._reporter, self._seconds_left, self._unwatched = targets, reporter, seconds, unwatched
        self._seconds_for_one = seconds / _LEAST_SHARERS
        self._functions: dict[object, TargetFunction] = {}
        self._lock, self._pid = threading.RLock(), os.getpid()
        self._has_described_environment = False

    def function(self, name: Name, code: types.CodeType) -> TargetFunction:
        place = name.text, code.co_filename, code.co_firstlineno
        return self._functions.setdefault(place, TargetFunction(place, name.targets))

    def may_check(self, function: TargetFunction) -> bool:
        """A function's first verdict is free. A forked process, such as a DataLoader's worker, makes none."""
        if function.is_wrong or function.tried.is_full or os.getpid() != self._pid:
            return False
        has_time = self._seconds_left > 0 and function.further_seconds < self._seconds_for_one
        return has_time or not function.is_judged

    def count(self, function: TargetFunction) -> None:
        function.calls += 1
        self._reporter.log.count(function.place, Counts.CALLS)
        if function.calls == 1:
            self._reporter.log.write("target", None, targets=function.targets)
            self._count_once(function, Counts.GRAPHS)
        if os.getpid() != self._pid and "forked" not in function.logged:
            function.logged.add("forked")
            self._refuse(function, "it was called in a forked process", "Give its DataLoader num_workers=0.")

    def check(self, finished: FinishedCall) -> None:
        function, log = finished.function, self._reporter.log
        caller = _caller_of(finished.frame, self._targets)
        if "caller" not in function.logged:
            function.logged.add("caller")
            log.write("caller", function.place, caller=caller)
        if reason := finished.effect or _unrestorable_code(finished):
            self._refuse(function, reason)
            return
        function.tried.add(finished.kind)
        with self._lock, self._checking(function), dynamo.record_events() as events:
            verdicts = list(_verdicts_on(finished.call))
        self._log_sites(function, events)
        self._log_verdicts(function, verdicts, caller)

    @contextlib.contextmanager
    def _checking(self, function: TargetFunction) -> Iterator[None]:
        log, start = self._reporter.log, time.perf_counter()
        if not self._has_described_environment:
            self._has_described_environment = True
            device = get_device("cuda" if torch.cuda.is_initialized() else "cpu")
            log.write("environment", None, **describe_environment(device))
        activity, log.activity = log.activity, Activity.CHECKING
        try:
            with self._unwatched(), silenced():
                yield
        finally:
            log.activity, seconds = activity, time.perf_counter() - start
            if function.is_judged:
                self._seconds_left -= seconds
                function.further_seconds += seconds
            self._reporter.budget.leave_out(seconds)
            log.count(function.place, Counts.CHECKING_MICROSECONDS, int(seconds * 1e6))

    def _log_sites(self, function: TargetFunction, events: dynamo.TraceEvents) -> None:
        finder = SiteFinder(self._targets.packages)
        skipped = [site._replace(count=1) for site in finder.sites(events.skipped_frames)]
        for kind, sites in (("graph_break", finder.break_sites(events.breaks)), ("skipped_frame", skipped)):
            for site in (each for each in sites if (kind, each.file, each.line) not in function.logged):
                function.logged.add((kind, site.file, site.line))
                self._reporter.log.write(kind, function.place, call=function.calls, site=site._asdict())

    def _log_verdicts(self, function: TargetFunction, verdicts: list[Verdict], caller: str) -> None:
        log, last = self._reporter.log, verdicts[-1]
        if last.doubt in _NOTHING_TO_COMPARE:
            log.count(function.place, Counts.EAGER)
            self._count_once(function, Counts.CHECKED_GRAPHS)
            return
        if not last.passed and last.status not in _KINDS_OF_FINDING:
            # If only the gradients that we added could not be checked, the call as it was made still has been.
            counter = Counts.GRADIENTS_UNCHECKED if len(verdicts) > 1 else Counts.UNCHECKED
            self._refuse(function, str(last.detail).partition("\n")[0], counter=counter)
            if len(verdicts) == 1:
                return
        elif "gradient" in last.compared or last.kind == "gradient":
            log.count(function.place, Counts.GRADIENTS_CHECKED)
        function.is_judged = True
        log.count(function.place, Counts.CHECKED)
        self._count_once(function, Counts.CHECKED_GRAPHS)
        if kind := _KINDS_OF_FINDING.get(last.status):
            function.is_wrong = True
            log.count(function.place, Counts.WRONG, int(kind == "mismatch"))
            log.write(kind, function.place, call=function.calls, detail=_describe(last, len(verdicts) > 1, caller))

    def _refuse(
        self, function: TargetFunction, reason: str, cure: str | None = None, counter: str = Counts.UNCHECKED
    ) -> None:
        self._reporter.log.count(function.place, counter, reason=(reason, cure))

    def _count_once(self, function: TargetFunction, counter: str) -> None:
        """A function counts as one graph, so that the program does not pass unless it has been checked."""
        if counter not in function.logged:
            function.logged.add(counter)
            self._reporter.log.count(function.place, counter)


def _verdicts_on(call: EagerCall) -> Iterator[Verdict]:
    """Check the call as it was made. If that passes, check it with gradients for its inputs, which is other code."""
    yield (verdict := check(*call, raise_exception=False))
    if not verdict.passed:
        return
    with torch.inference_mode(False), torch.enable_grad():
        changed: dict[int, torch.Tensor] = {}
        args, kwargs = _with_gradients((call.args, call.kwargs), changed)
        has_unchecked_weights = "parameter" in verdict.compared and "gradient" not in verdict.compared
        if not changed and not has_unchecked_weights:
            return
        verdict = check(call.function, args, kwargs, raise_exception=False)
    if verdict.status != "eager_error":  # otherwise it has no gradients in eager either
        yield verdict


def _with_gradients(value: Any, changed: dict[int, torch.Tensor]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_with_gradients(each, changed) for each in value)
    if type(value) is dict:
        return {key: _with_gradients(each, changed) for key, each in value.items()}
    if not has_plain_storage(value) or value.requires_grad or not (value.is_floating_point() or value.is_complex()):
        return value
    if id(value) not in changed:  # it is no leaf, since the function may write into it
        changed[id(value)] = as_intermediate(
            (value.clone() if value.is_inference() else value.detach()).requires_grad_()
        )
    return changed[id(value)]


def _unrestorable_code(finished: FinishedCall) -> str | None:
    """A check puts back only what the call's objects lead to. A test may have patched in a function that counts."""
    if not finished.outside_code:
        return None
    functions = Reachable(list(finished.call)).instances_of(types.FunctionType)
    known = {code for function in functions for code in _with_inner_code(function.__code__)}
    for code in finished.outside_code - known:
        return f"it calls {code.co_qualname}, whose effects could not be undone"
    return None


def _with_inner_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _with_inner_code(constant)


def _caller_of(frame: types.FrameType, targets: Targets) -> str:
    """Return the running test, or else the user's line that made the call."""
    if test := os.environ.get("PYTEST_CURRENT_TEST"):
        return test.rpartition(" (")[0]
    callers = list(walk_stack(frame.f_back)) if frame.f_back else []
    users = [each for each in callers if origin_of_file(each[0].f_code.co_filename) is Origin.USER]
    outside = [each for each in users if targets.is_outside(each[0])]
    return next((f"{each.f_code.co_filename}:{line}" for each, line in (*outside, *users, *callers)), "")


def _describe(verdict: Verdict, has_added_gradients: bool, caller: str) -> str:
    detail = str(verdict.detail).removeprefix("call 1: ")
    notes = [
        f"It was called by {caller}",
        "with gradients that compilewatch asked for" if has_added_gradients else None,
    ]
    blame = f" The first layer of the compiler that shows it is {verdict.blame}." if verdict.blame else ""
    return f"{detail.rstrip('.')}. {', '.join(filter(None, notes))}.{blame}"
