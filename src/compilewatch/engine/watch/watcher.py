"""Run each call of a compiled function: count it, note what the compiler did, and have some of the calls checked."""

import atexit
import contextlib
import os
import threading
from collections import Counter
from collections.abc import Iterator
from functools import partial
from types import CodeType
from typing import Any

import torch

from compilewatch.contract.program_runs import Place
from compilewatch.engine.compile.sites import SiteFinder
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import autograd, distributions, dynamo, interception
from compilewatch.engine.internals.captured import CapturedGraph
from compilewatch.engine.internals.compile_events import follow_compiles
from compilewatch.engine.internals.packages import Package, intercept_packages
from compilewatch.engine.machine import describe_environment
from compilewatch.engine.process.phases import describe_error, is_out_of_memory
from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.recording import this_thread
from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.replay.tensor_copier import LeftoverCopies
from compilewatch.engine.tensors import Function, storage_bytes
from compilewatch.engine.watch import later_errors
from compilewatch.engine.watch.backward_passes import BackwardPasses
from compilewatch.engine.watch.call_check import CallCheck
from compilewatch.engine.watch.functions import Finding, WatchedCall, WatchedFunction, own_place, place_of
from compilewatch.engine.watch.graph_check import WatchedGraph
from compilewatch.engine.watch.process_log import Activity, Counts, Instructions
from compilewatch.engine.watch.reporter import Reporter
from compilewatch.engine.watch.sampling import mode_of, signature_of
from compilewatch.engine.watch.sources import SourceHasher
from compilewatch.engine.watch.stopping import wait_to_be_stopped
from compilewatch.engine.watch.whole_run import WholeRun

_NO_EXPORTED_PROGRAM = CannotCheck(
    "this process has no exported program to compare the package with, so only its inputs' layout was checked",
    "Watch a script that packages the model and then calls it.",
)
_started: list["Watcher"] = []


class _ThreadState(threading.local):
    call: WatchedCall | None = None


def install() -> None:
    """Watch this process from now on, as `watch` has asked. Dynamo has just been imported."""
    _started.append(watcher := Watcher(Instructions.from_environment()))
    watcher.start()
    watcher.follow_eager_calls()


class Watcher:
    """Sees what is compiled between `start` and `stop`."""

    def __init__(self, instructions: Instructions) -> None:
        self._instructions, self._reporter = instructions, Reporter(instructions)
        self._backward_passes = BackwardPasses(self._reporter)
        self._functions: dict[Place, WatchedFunction] = {}
        self._compiled_for: dict[str, WatchedFunction] = {}  # by Dynamo's id of the compile
        self._thread, self._sources = _ThreadState(), SourceHasher()
        self._calls, self._is_watching = 0, False
        self._leftovers, self._may_have_leftovers = LeftoverCopies(), False
        self._patches = contextlib.ExitStack()
        self._whole_run = WholeRun(self._reporter, instructions.options, self._stop_the_program)
        atexit.register(later_errors.report_at_exit, self._reporter)
        os.register_at_fork(after_in_child=self._start_afresh)

    def start(self) -> None:
        enter = self._patches.enter_context
        self._events = enter(dynamo.record_events())
        enter(interception.intercept_compiled_functions(self.wrapper_for, self.on_refusal_to_compile))
        enter(distributions.follow_validation())
        enter(follow_compiles(self))
        enter(intercept_packages(self.wrap_package, _is_small_enough_to_keep, self._reporter.own_faults))
        if self._instructions.check or self._whole_run.needs_backward_passes:
            enter(interception.intercept_backward_passes(self._around_backward_pass))
        self._whole_run.start(self._patches)
        if self._instructions.eager_random:
            enter(interception.use_eager_random_numbers())
        self._is_watching = True

    def stop(self) -> None:
        """Leave torch as it was. The functions that were compiled meanwhile go on working, unwatched."""
        self._is_watching = False
        self._patches.close()
        self._whole_run.stop()

    def follow_eager_calls(self) -> None:
        """Compile and check the calls of the targets of `--compile`, if there are any."""
        if self._instructions.compile:
            from compilewatch.engine.watch.eager.follower import follow  # it imports much that others do not need

            follow(self._instructions, self._reporter, self._paused)

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        was_watching = self._is_watching
        self.stop()
        try:
            yield
        finally:
            self.start()
            self._is_watching = was_watching

    def wrapper_for(self, original: Function, settings: dict[str, Any] | None) -> interception.Wrapper:
        function = module = None
        with self._reporter.own_faults():
            if settings is not None and not this_thread.is_replaying:
                function, module = self._function_at(place_of(original), settings), interception.module_of(original)
        instance = object()

        def wrap(compiled: Function) -> Function:
            if function and self._instructions.options.is_eager:
                compiled = original

            def watched(*args: Any, **kwargs: Any) -> Any:
                if this_thread.is_replaying:
                    return original(*args, **kwargs)
                if function is None or self._thread.call is not None:  # a call inside another is part of that one
                    return compiled(*args, **kwargs)
                make_call = partial(self._call, function, module, compiled, original, args, kwargs)
                if not self._is_watching:
                    return make_call()
                return self._whole_run.call(function, instance, module, make_call, (args, kwargs))

            return watched

        return wrap

    def wrap_graph(self, code: CodeType, graph: CapturedGraph | Exception, compiled: Function) -> Function:
        if this_thread.is_replaying:
            return compiled
        if isinstance(graph, Exception):
            with self._reporter.own_faults():
                raise graph
        captured = None if isinstance(graph, Exception) else graph
        watched = WatchedGraph(self._reporter, code, captured or CannotCheck("compilewatch itself failed"), compiled)
        # Torch compiles for its own purposes too. That counts where a real backend does the work.
        is_backward_pass = captured is not None and captured.is_backward_pass
        counts_alone = is_backward_pass or (captured is not None and captured.backend == "inductor")
        ends_at = SiteFinder([]).locate(end) if (end := self._events.end_of_graph) else None

        def run(*args: Any) -> Any:
            if not self._is_watching or this_thread.is_replaying:
                return compiled(*args)
            if (call := self._thread.call) is None:
                if not counts_alone:
                    return compiled(*args)
                place = (
                    ("compiled autograd", None, None)
                    if is_backward_pass
                    else (code.co_name, code.co_filename, code.co_firstlineno)
                )
                return self._call(self._function_at(place, {}), None, run, None, args, {})
            call.outside_graphs.stop()
            results = watched.run(call, args, checks=self._instructions.check)
            call.outside_graphs.start(ends_at)
            if is_backward_pass and watched.is_checked(call.function):
                self._backward_passes.checked_backward_graphs += 1
            return results

        return run

    def wrap_package(self, package: Package, compiled: Function) -> Function:
        """An AOTInductor package is one graph, whose eager form is the exported program."""
        function = self._function_at(own_place(package.name), {})
        watched = WatchedGraph(self._reporter, None, package.graph or _NO_EXPORTED_PROGRAM, compiled)

        def run(*inputs: torch.Tensor) -> Any:
            if not self._is_watching:
                return compiled(*inputs)
            if (call := self._thread.call) is None:
                return self._call(function, None, run, None, inputs, {})
            with self._reporter.own_faults():
                if self._instructions.check and (broken := package.broken_assumption(inputs)):
                    call.is_chosen, call.is_replayed = True, False  # the result may be right all the same
                    if package.graph is None:
                        self._reporter.report(call, Finding("mismatch", "input", broken))
            return watched.run(call, tuple(each.detach() for each in inputs), checks=self._instructions.check)

        return interception.hidden_from_dynamo(run)

    def on_compiled(self, compile_id: str, seconds: float, cache: Counter[str]) -> None:
        if this_thread.is_replaying:
            return
        with self._reporter.own_faults():
            self._reporter.budget.leave_out(seconds)
            steps = self._whole_run.on_compiled()
            if call := self._thread.call:
                self._compiled_for[compile_id], call.has_compiled = call.function, True
                if call.after_compile:
                    call.after_compile()
            if function := self._compiled_for.get(compile_id):
                function.has_cached_code |= bool(cache["hit"])
                compiled = {"call": function.calls, "seconds": seconds, "cache": cache, "steps": steps}
                self._reporter.log.write("compile", function.place, **compiled)
            if hashes := self._sources.new_hashes():  # whatever was traced has been imported by now
                self._reporter.log.write("sources", None, hashes=hashes)

    def on_refusal_to_compile(self, original: Function, error: Exception) -> None:
        with self._reporter.own_faults():
            if not this_thread.is_replaying:
                detail = f"torch.compile itself raises {describe_error(error)}"
                self._reporter.log.write("error", place_of(original), call=None, detail=detail)

    def on_recompile_limit(self, code: CodeType) -> None:
        with self._reporter.own_faults():
            if (call := self._thread.call) and code not in call.function.over_limit:
                call.function.over_limit.add(code)
                self._reporter.log.write("limit", call.function.place, call=call.number)

    def _stop_the_program(self) -> None:
        self._is_watching = False  # so that the counts are the same in every run
        self._whole_run.stop()
        wait_to_be_stopped(self._reporter.log)

    @contextlib.contextmanager
    def _around_backward_pass(self, roots: Any, inputs: Any) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self._is_watching and not this_thread.is_replaying:
                stack.enter_context(self._whole_run.around_backward_pass())
            if self._instructions.check:
                stack.enter_context(self._backward_passes.around(roots, inputs))
            yield

    def _function_at(self, place: Place, settings: dict[str, Any]) -> WatchedFunction:
        if place not in self._functions:
            self._functions[place] = WatchedFunction(place, settings)
            self._reporter.log.count(place, Counts.CALLS, 0)
        return self._functions[place]

    def _call(
        self,
        function: WatchedFunction,
        module: Any,
        compiled: Function,
        original: Function | None,
        args: Any,
        kwargs: Any,
    ) -> Any:
        """Make one call. Without `original`, only its graphs can be checked."""
        is_counted = not self._whole_run.is_part_of_a_call(module)
        if self._is_watching and is_counted and self._calls == self._instructions.max_calls:
            self._stop_the_program()
        if not self._is_watching:
            return compiled(*args, **kwargs)
        reporter, series = self._reporter, self._reporter.budget.series((function, mode_of(module)))
        function.calls, series.calls = function.calls + 1, series.calls + 1
        call, check, refusal = WatchedCall(function, function.calls, series, series.calls), None, None
        with reporter.own_faults():
            is_first, self._calls = self._calls == 0, self._calls + is_counted
            self._choose(call, args, kwargs, is_first=is_first)
            # A call inside a backward pass repeats an earlier one, for activation checkpointing.
            may_replay = call.is_chosen and not function.needs_graph_checks
            if may_replay and original and not autograd.is_in_backward_pass() and function.replays.allows():
                with reporter.checking(call) as attempt:
                    check = CallCheck(reporter, call, interception.without_wrapper(original), args, kwargs)
                refusal = attempt.refusal
        self._thread.call, reporter.log.activity = call, Activity.COMPILED_CALL
        try:
            call.outside_graphs.start()
            result = check.run(partial(compiled, *args, **kwargs)) if check else compiled(*args, **kwargs)
            call.outside_graphs.stop()
        except BaseException as error:
            self._thread.call, reporter.log.activity = None, Activity.PROGRAM
            with reporter.own_faults():
                if isinstance(error, Exception):
                    self._after_failure(call, check, error)
                self._finish(call)
            raise
        self._thread.call, reporter.log.activity = None, Activity.PROGRAM
        with reporter.own_faults():
            self._after_success(call, check, refusal, result)
        with reporter.own_faults():
            self._finish(call)
        return result

    def _choose(self, call: WatchedCall, args: Any, kwargs: Any, *, is_first: bool) -> None:
        log = self._reporter.log
        if is_first:
            device = get_device("cuda" if torch.cuda.is_initialized() else "cpu")
            log.write("environment", None, **describe_environment(device))
        log.count(call.function.place, Counts.CALLS)
        if self._instructions.check:
            call.is_required = call.series.requires_a_check(signature_of(args, kwargs))
            call.is_required = call.is_required or call.function.state.has_changed()
            call.is_chosen = self._reporter.budget.allows_a_check(call.series) or call.is_required
            if self._may_have_leftovers and self._leftovers.are_large():
                with self._reporter.charging(call):
                    self._leftovers.collect()
            self._may_have_leftovers = call.is_chosen
            if torch.is_grad_enabled():
                self._backward_passes.latest_call = call

    def _after_success(
        self, call: WatchedCall, check: CallCheck | None, refusal: CannotCheck | None, result: Any
    ) -> None:
        reporter, function = self._reporter, call.function
        if not call.graphs or not function.over_limit <= set(call.graphs.values()):
            reporter.log.count(function.place, Counts.EAGER)
        if call.has_compiled and not check:
            call.series.is_newly_compiled = True
        if not call.graphs:  # comparing eager with eager would prove nothing
            return
        if check:
            with reporter.checking(call) as attempt:
                check.judge(result)
            refusal = attempt.refusal
        if refusal:
            function.replays.note_failure()
            reporter.count_call(call, Counts.NOT_REPLAYED, refusal)
        elif check:
            function.replays.note_success()
            reporter.log.count(function.place, Counts.REPLAYED)
            for graph in call.graphs:
                reporter.count_graph(call, graph, Counts.GRAPHS)
                reporter.count_graph(call, graph, Counts.CHECKED_GRAPHS)
        if (check and not refusal) or (call.has_checked_a_graph and not call.graph_refusal):
            reporter.count_call(call, Counts.CHECKED)
        elif call.graph_refusal:
            reporter.count_call(call, Counts.UNCHECKED, call.graph_refusal)

    def _after_failure(self, call: WatchedCall, check: CallCheck | None, error: Exception) -> None:
        if check:
            with self._reporter.checking(call):
                check.judge_failure(error)
        elif interception.is_compiler_failure(error) and not is_out_of_memory(error):
            self._reporter.report(call, Finding("error", type(error), describe_error(error)))

    def _finish(self, call: WatchedCall) -> None:
        call.is_running, call.eager_error, call.after_compile = False, None, None
        self._reporter.log_findings(call)
        if call.function.leaves_graphs and not call.has_compiled:
            for line, seconds in call.outside_graphs.seconds.items():
                self._reporter.log.count(call.function.place, Counts.OUTSIDE_MICROSECONDS, int(seconds * 1e6), line)
        events = self._events
        call.function.leaves_graphs |= bool(events.breaks or events.skipped_frames)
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
                    self._reporter.log.write(kind, call.function.place, call=call.number, site=site._asdict())

    def _start_afresh(self) -> None:
        self._reporter.start_afresh()
        self._whole_run.start_afresh()
        self._calls = 0


def _is_small_enough_to_keep(module: torch.nn.Module) -> bool:
    weights = [*module.parameters(), *module.buffers()]
    return not weights or storage_bytes(weights) < MemoryLimit(lasting=True).room(weights[0].device)
