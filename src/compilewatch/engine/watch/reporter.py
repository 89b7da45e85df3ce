"""Account for the checks: charge their time, count how they ended, and log what they found."""

import contextlib
import threading
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from compilewatch.engine.internals import autograd
from compilewatch.engine.internals.interception import hidden_from_dynamo
from compilewatch.engine.process.phases import is_out_of_memory
from compilewatch.engine.replay.containment import SignalHandlerError
from compilewatch.engine.replay.memory_limit import apart_from_the_programs_peak
from compilewatch.engine.replay.refusal import CannotCheck, TooLarge
from compilewatch.engine.watch.functions import Finding, GraphProgress, WatchedCall
from compilewatch.engine.watch.process_log import Activity, Counts, Instructions, ProcessLog
from compilewatch.engine.watch.sampling import Budget
from compilewatch.engine.watch.saved_calls import CallSaver

_MAX_REPORTS = 5  # wrong tensors of one function; after that, wrong calls are only counted


@dataclass
class Attempt:
    """How a block of checking ended."""

    refusal: CannotCheck | None = None


class Reporter:
    """Nothing that goes wrong in a check may reach the program: it is logged, and the call goes on unchecked."""

    def __init__(self, instructions: Instructions) -> None:
        self._instructions = instructions
        self.budget = Budget(instructions.free_seconds, instructions.overhead)
        self._waiting: list[WatchedCall] = []  # with findings, for the end of the backward pass
        self.start_afresh()

    def start_afresh(self) -> None:
        """Start a new log, as a forked process needs, such as a DataLoader's worker."""
        self.log = ProcessLog(self._instructions.folder, self._instructions.secrets)
        self.saver = CallSaver(self.log)
        self._checking = threading.RLock()

    def own_faults(self) -> "_OwnFaults":
        return _OwnFaults(self.log)

    @contextlib.contextmanager
    def checking(self, call: WatchedCall) -> Iterator[Attempt]:
        """Run a block of a check, and charge it to the budget. One thread checks at a time."""
        attempt = Attempt()
        with self.own_faults(), self._checking, apart_from_the_programs_peak(), self.charging(call):
            try:
                yield attempt
            except CannotCheck as refusal:
                attempt.refusal = CannotCheck(str(refusal), refusal.cure)  # without the frames, and their tensors
            except Exception as error:
                attempt.refusal = TooLarge() if is_out_of_memory(error) else CannotCheck("compilewatch itself failed")
                if not is_out_of_memory(error):
                    raise

    @contextlib.contextmanager
    def charging(self, call: WatchedCall) -> Iterator[None]:
        """Count a block's time as checking, and not as the program's."""
        start, activity, self.log.activity = time.perf_counter(), self.log.activity, Activity.CHECKING
        try:
            yield
        finally:
            seconds, self.log.activity = time.perf_counter() - start, activity
            self.budget.leave_out(seconds)
            if not call.has_compiled and call.number > 1:  # those import modules, and may compile a kernel
                self.budget.charge(call.series, call.number_in_series, seconds)
            self.log.count(call.function.place, Counts.CHECKING_MICROSECONDS, int(seconds * 1e6))

    def count_call(self, call: WatchedCall, name: str, refusal: CannotCheck | None = None) -> None:
        """Add one to a counter, unless this call has already."""
        if name not in call.counted:
            call.counted.add(name)
            reason = (str(refusal), refusal.cure) if refusal else None
            self.log.count(call.function.place, name, reason=reason)

    def count_graph(self, call: WatchedCall, graph: GraphProgress, name: str) -> None:
        """Add one to a counter, unless this graph has already."""
        if name not in graph.reached:
            graph.reached.add(name)
            self.log.count(call.function.place, name)

    def report(self, call: WatchedCall, finding: Finding) -> None:
        """Log a finding once the call or the backward pass has ended. By then, its other check may have it too."""
        with self.own_faults():
            self.saver.save(call, finding)
        call.findings.append(replace(finding, recording=None, gradients=None))
        if not call.is_running and not autograd.is_in_backward_pass():
            self.log_findings(call)
        elif not call.is_running:  # twice, so as to come after the taps that also wait for the end
            self._waiting.append(call)
            log = hidden_from_dynamo(self.log_waiting_findings)
            autograd.after_backward_pass(hidden_from_dynamo(lambda: autograd.after_backward_pass(log)))

    def log_waiting_findings(self) -> None:
        while self._waiting:
            self.log_findings(self._waiting.pop(0))

    def log_findings(self, call: WatchedCall) -> None:
        """Log one of the call's findings. A replay's is preferred, since it uses the program's own names."""
        findings, call.findings = call.findings, []
        if not findings:
            return
        with self.own_faults():
            finding = min(findings, key=lambda each: each.graph is not None)
            function = call.function
            if finding.kind == "mismatch":
                self.count_call(call, Counts.WRONG)
            # A graph names the same tensor differently, so it adds nothing once the function is known to be wrong.
            is_repeat = finding.graph is not None and finding.kind == "mismatch" and function.reported
            if not is_repeat and finding.subject not in function.reported and len(function.reported) < _MAX_REPORTS:
                function.reported.add(finding.subject)
                self.log.write(finding.kind, function.place, call=call.number, detail=finding.detail)
            self.saver.finish(call)


class _Nesting(threading.local):
    depth = 0


class _OwnFaults:
    """A context that logs an exception of ours, and does not let it reach the program."""

    _nesting = _Nesting()

    def __init__(self, log: ProcessLog) -> None:
        self._log = log

    def __enter__(self) -> None:
        self._nesting.depth += 1

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        self._nesting.depth -= 1
        if isinstance(error, SignalHandlerError) and not self._nesting.depth:  # an outer context would swallow it
            raise error.__cause__ or error from None
        if not isinstance(error, Exception | CannotCheck):
            return False
        with contextlib.suppress(Exception):
            self._log.own_fault("".join(traceback.format_exception(error)))
        if torch.cuda.is_initialized() and is_out_of_memory(error):
            torch.cuda.empty_cache()
        return True
