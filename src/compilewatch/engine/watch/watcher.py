"""Run each call of a compiled function: count it, note what the compiler did, and check some of the calls."""

import contextlib
import os
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from types import CodeType
from typing import Any

import torch

from compilewatch.engine.compile.sites import SiteFinder
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import dynamo, interception, replay
from compilewatch.engine.machine import describe_environment
from compilewatch.engine.process.phases import describe_error, is_out_of_memory
from compilewatch.engine.replay.containment import SignalHandlerError
from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.replay.tensor_copier import collect_leftover_copies
from compilewatch.engine.scripts.saving import save_case
from compilewatch.engine.tensors import Function
from compilewatch.engine.watch.call_check import CallCheck
from compilewatch.engine.watch.functions import CompiledFunction, Place, place_of
from compilewatch.engine.watch.process_log import Activity, Instructions, ProcessLog
from compilewatch.engine.watch.recorded_call import this_thread
from compilewatch.engine.watch.sampling import Budget, signature_of
from compilewatch.engine.watch.sources import SourceHasher

_MAX_REPORTS = 5  # wrong tensors of one function; after that, wrong calls are only counted


@dataclass
class _RunningCall:
    function: CompiledFunction
    number: int
    signature: object = None
    ran_graphs_of: set[CodeType] = field(default_factory=set)
    has_compiled: bool = False
    check: CallCheck | None = None  # while the call runs


class _ThreadState(threading.local):
    call: _RunningCall | None = None


def install() -> None:
    """Start to watch this process. Dynamo has just been imported."""
    watcher = Watcher(Instructions.from_environment())
    interception.intercept_compiled_functions(watcher.wrap)
    interception.follow_compiles(watcher)


class Watcher:
    """Nothing that goes wrong in here may reach the program: it is logged, and the call goes on unchecked."""

    def __init__(self, instructions: Instructions) -> None:
        self._instructions, self._log = instructions, ProcessLog(instructions.folder, instructions.secrets)
        self._budget = Budget(instructions.free_seconds, instructions.overhead)
        self._functions: dict[Place, CompiledFunction] = {}
        self._compiled_for: dict[str, CompiledFunction] = {}  # by Dynamo's id of the compile
        self._thread, self._checking = _ThreadState(), threading.Lock()
        self._calls, self._may_have_leftovers = 0, False
        self._sources = SourceHasher()
        self._forever = contextlib.ExitStack()
        self._events = self._forever.enter_context(dynamo.record_events())
        os.register_at_fork(after_in_child=self._start_afresh)

    def wrap(self, compiled: Function, original: Function, settings: dict[str, Any] | None) -> Function:
        function = module = None
        with self._own_faults():
            if settings is not None and not this_thread.is_replaying:
                place, module = place_of(original), interception.module_of(original)
                function = self._functions.setdefault(place, CompiledFunction(place, settings))
                self._log.count(place, "calls", 0)
                if self._instructions.eager_random:
                    interception.use_eager_random_numbers()

        def watched(*args: Any, **kwargs: Any) -> Any:
            if this_thread.is_replaying:
                return original(*args, **kwargs)
            if function is None or self._thread.call is not None:  # a call inside another is part of that one
                return compiled(*args, **kwargs)
            function.calls += 1
            call, check = _RunningCall(function, function.calls), None
            with self._own_faults():
                check = self._before(call, original, module, args, kwargs)
            self._thread.call, call.check, self._log.activity = call, check, Activity.COMPILED_CALL
            try:
                result = compiled(*args, **kwargs)
            except Exception as error:
                with self._own_faults():
                    if check or interception.is_compiler_failure(error):  # with a check, eager has just succeeded
                        self._report_error(call, check, error)
                raise
            finally:
                self._thread.call, call.check, self._log.activity = None, None, Activity.PROGRAM
                with self._own_faults():
                    self._log_compiler_events(call)
            with self._own_faults():
                self._after(call, check, result)
            return result

        return watched

    def on_compiled(self, compile_id: str, seconds: float, cache: Counter[str]) -> None:
        with self._own_faults():
            self._budget.leave_out(seconds)
            if call := self._thread.call:
                self._compiled_for[compile_id], call.has_compiled = call.function, True
            if function := self._compiled_for.get(compile_id):
                self._log.write("compile", function.place, call=function.calls, seconds=seconds, cache=cache)
            if hashes := self._sources.new_hashes():  # whatever was traced has been imported by now
                self._log.write("sources", None, hashes=hashes)

    def call_graph(self, code: CodeType, graph: Function, *args: Any) -> Any:
        if call := self._thread.call:
            call.ran_graphs_of.add(code)
            if call.check:
                return call.check.call_graph(graph, args)
        return graph(*args)

    def on_recompile_limit(self, code: CodeType) -> None:
        with self._own_faults():
            if (call := self._thread.call) and code not in call.function.over_limit:
                call.function.over_limit.add(code)
                self._log.write("limit", call.function.place, call=call.number)

    def _before(self, call: _RunningCall, original: Function, module: Any, args: Any, kwargs: Any) -> CallCheck | None:
        if self._calls == 0:
            device = get_device("cuda" if torch.cuda.is_initialized() else "cpu")
            self._log.write("environment", None, **describe_environment(device))
        if self._calls == self._instructions.max_calls:
            self._wait_to_be_stopped()
        self._calls += 1
        self._log.count(call.function.place, "calls")
        if not self._instructions.check:
            return None
        call.signature = signature_of(module, args, kwargs)
        is_required = call.function.sampler.is_required(call.number, call.signature)
        is_chosen = self._budget.allows_a_check(call.function, call.number) or is_required
        if self._may_have_leftovers and not any(each.waiting_for_backward for each in self._functions.values()):
            self._may_have_leftovers = False
            collect_leftover_copies()
        if is_chosen:
            with self._checking_time(call, "unchecked") as may_check:
                if may_check:
                    if context := replay.special_context():
                        raise CannotCheck(f"it is called inside {context}")
                    self._stop_waiting(call.function)
                    self._may_have_leftovers = True
                    return CallCheck(original, args, kwargs)
        return None

    def _after(self, call: _RunningCall, check: CallCheck | None, result: Any) -> None:
        function = call.function
        if not call.ran_graphs_of or not function.over_limit <= call.ran_graphs_of:
            self._log.count(function.place, "eager")
        if call.has_compiled:
            function.proven_draws.clear()
            if not check:
                function.sampler.note_compile()
        if not check or not call.ran_graphs_of:  # comparing eager with eager would prove nothing
            return
        with self._checking_time(call, "unchecked", wait=True):
            results = check.recorded.live_results(result)
            verdict = check.judge_results(results, are_draws_proven=call.signature in function.proven_draws)
            if check.proves_draws:
                function.proven_draws.add(call.signature)
            self._log.count(function.place, "checked")
            if verdict.status == "mismatch":
                self._report_mismatch(call, check, verdict.tensor, verdict.detail)
                return
            with self._refusals_counted(call, "gradients unchecked"):
                if check.tap.attach(results, partial(self._after_backward, call)):
                    function.waiting_for_backward = call, check

    def _after_backward(self, call: _RunningCall) -> None:
        waiting = call.function.waiting_for_backward
        if waiting and waiting[0] is call:
            with self._own_faults(), self._checking_time(call, "gradients unchecked", wait=True):
                self._stop_waiting(call.function)
                verdict = waiting[1].judge_gradients()
                self._log.count(call.function.place, "gradients checked")
                if verdict.status == "mismatch":
                    self._report_mismatch(call, waiting[1], verdict.tensor, verdict.detail)

    def _stop_waiting(self, function: CompiledFunction) -> None:
        """Let go of a recording. With one for each call, a program that keeps its graphs would fill the memory."""
        if function.waiting_for_backward:
            function.waiting_for_backward[1].tap.detach()
            function.waiting_for_backward = None

    def _report_mismatch(self, call: _RunningCall, check: CallCheck, tensor: str | None, detail: str | None) -> None:
        function = call.function
        self._log.count(function.place, "wrong")
        if tensor not in function.reported and len(function.reported) < _MAX_REPORTS:
            function.reported[tensor] += 1
            self._log.write("mismatch", function.place, call=call.number, detail=detail)
            self._save(call, check)

    def _report_error(self, call: _RunningCall, check: CallCheck | None, error: Exception) -> None:
        function = call.function
        if type(error) not in function.reported and not is_out_of_memory(error) and not replay.is_control_flow(error):
            function.reported[type(error)] += 1
            self._log.write("error", function.place, call=call.number, detail=describe_error(error))
            if check:
                self._save(call, check)

    def _save(self, call: _RunningCall, check: CallCheck) -> None:
        """Save a function's first failing call, if it can be saved."""
        if len(call.function.reported) == 1:
            folder = self._log.new_folder(call.function.place[0])
            try:
                file = save_case(folder, check.recorded, call.function.settings, trains=check.trains)
                self._log.write("saved", call.function.place, call=call.number, file=f"{folder.name}/{file.name}")
            except (Exception, CannotCheck) as error:
                self._log.write("not saved", call.function.place, call=call.number, detail=describe_error(error))

    def _log_compiler_events(self, call: _RunningCall) -> None:
        events = self._events
        if events.breaks or events.recompiles or events.skipped_frames:
            finder = SiteFinder(model_modules=[])
            sites = {
                "graph_break": finder.break_sites(events.breaks),
                "recompile": finder.sites(events.recompiles),
                "skipped_frame": finder.sites(events.skipped_frames),
            }
            for each in (events.breaks, events.recompiles, events.skipped_frames):
                each.clear()
            for kind, found in sites.items():
                for site in found:
                    self._log.write(kind, call.function.place, call=call.number, site=site._asdict())

    @contextlib.contextmanager
    def _checking_time(self, call: _RunningCall, counter: str, *, wait: bool = False) -> Iterator[bool]:
        """Charge a block to the budget. It yields False if another thread is checking, unless told to `wait`."""
        if not self._checking.acquire(blocking=wait):
            yield False
            return
        start, self._log.activity = time.perf_counter(), Activity.CHECKING
        try:
            with self._refusals_counted(call, counter):
                yield True
        finally:
            seconds, self._log.activity = time.perf_counter() - start, Activity.PROGRAM
            self._budget.charge(call.function, call.number, seconds)
            self._checking.release()
            self._log.count(call.function.place, "checking microseconds", int(seconds * 1e6))

    @contextlib.contextmanager
    def _refusals_counted(self, call: _RunningCall, counter: str) -> Iterator[None]:
        try:
            yield
        except CannotCheck as refusal:
            self._log.count(call.function.place, f"{counter}: {refusal}")
        except Exception as error:
            reason = "the check ran out of memory" if is_out_of_memory(error) else "compilewatch itself failed"
            self._log.count(call.function.place, f"{counter}: {reason}")
            raise

    def _own_faults(self) -> "_OwnFaults":
        return _OwnFaults(self._log)

    def _wait_to_be_stopped(self) -> None:
        """Block, so that the number of calls is the same in every run. `watch` ends the program when it sees this."""
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        self._log.ask_to_be_stopped()
        threading.Event().wait()

    def _start_afresh(self) -> None:
        """Give a forked process, such as a DataLoader's worker, its own log."""
        self._log = ProcessLog(self._instructions.folder, self._instructions.secrets)
        self._checking, self._calls = threading.Lock(), 0


class _OwnFaults:
    """A context that logs an exception of ours, and does not let it reach the program."""

    def __init__(self, log: ProcessLog) -> None:
        self._log = log

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, SignalHandlerError):
            raise error.__cause__ or error from None
        if not isinstance(error, Exception | CannotCheck):
            return False
        with contextlib.suppress(Exception):
            self._log.own_fault("".join(traceback.format_exception(error)))
        if torch.cuda.is_initialized() and is_out_of_memory(error):
            torch.cuda.empty_cache()
        return True
