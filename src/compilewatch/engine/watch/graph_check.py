"""Check a compiled graph against the same graph in eager.

This runs none of the user's Python, so it works wherever a graph runs: under FSDP, in any thread, and inside a backward
pass. It finds the faults of AOTAutograd and of the backend, but not Dynamo's own.
"""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from types import CodeType
from typing import Any

import torch

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals import autograd, dynamo, replay
from compilewatch.engine.internals.captured import CapturedGraph
from compilewatch.engine.internals.inductor_draws import are_same_states, generator_states
from compilewatch.engine.process.phases import describe_error, is_out_of_memory
from compilewatch.engine.replay.foreign_operators import ForeignCalls
from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.recording import Needs, Recording, Replay, Sharing
from compilewatch.engine.replay.refusal import CannotCheck, NeedsCopies, NeedsGradients, TooLarge
from compilewatch.engine.replay.results import Results
from compilewatch.engine.replay.threads import another_thread_runs_users_code
from compilewatch.engine.tensors import Function, tensors_in
from compilewatch.engine.watch import intermediates, later_errors, noticeable, unguarded
from compilewatch.engine.watch.backward_tap import BackwardTap
from compilewatch.engine.watch.functions import Finding, GraphProgress, WatchedCall, WatchedFunction
from compilewatch.engine.watch.gradient_check import GradientCheck
from compilewatch.engine.watch.graph_draws import GraphRandomness
from compilewatch.engine.watch.process_log import Counts
from compilewatch.engine.watch.reference import EagerReference
from compilewatch.engine.watch.reporter import Reporter
from compilewatch.engine.watch.sampling import FIRST_CALLS


class WatchedGraph:
    """One compiled graph. If it cannot be run in eager, `captured` is the reason."""

    def __init__(
        self, reporter: Reporter, code: CodeType | None, captured: CapturedGraph | CannotCheck, compiled: Function
    ) -> None:
        self.reporter, self.code, self.compiled = reporter, code, compiled
        self.captured = captured if isinstance(captured, CapturedGraph) else None
        self.refusal = captured if isinstance(captured, CannotCheck) else None
        self.needs = Needs(gradients=bool(self.captured and self.captured.uses_gradients))
        self.randomness = GraphRandomness(self.captured)
        self._progress: dict[WatchedFunction, GraphProgress] = {}

    def is_checked(self, function: WatchedFunction) -> bool:
        return Counts.CHECKED_GRAPHS in self._progress[function].reached

    def run(self, call: WatchedCall, args: tuple[Any, ...], *, checks: bool) -> Any:
        """Run the graph as part of a call, and check it if that is due."""
        if (progress := self._progress.get(call.function)) is None:
            progress = self._progress[call.function] = GraphProgress()
        call.graphs[progress] = self.code
        awaits_backward = progress.has_gradients and Counts.CHECKED_BACKWARD_GRAPHS not in progress.reached
        is_settled = Counts.CHECKED_GRAPHS in progress.reached and not awaits_backward
        if not checks or (is_settled and not call.is_chosen and progress.calls >= FIRST_CALLS):
            try:
                return self.compiled(*args)
            except Exception as error:
                if checks:
                    _GraphCall(self, call, progress).explain_unrecorded_failure(args, error)
                raise
        return _GraphCall(self, call, progress).run(args)


class _GraphCall:
    """One call of a graph that may need a check."""

    def __init__(self, graph: WatchedGraph, call: WatchedCall, progress: GraphProgress) -> None:
        self._graph, self._call, self._progress, self._reporter = graph, call, progress, graph.reporter
        self._reference: EagerReference | None = None
        self._foreign_calls: ForeignCalls | None = None
        self._tap: BackwardTap | None = None
        self._refusal: CannotCheck | None = None

    def run(self, args: tuple[Any, ...]) -> Any:
        checks_forward = checks_backward = False
        start = self._clock()
        with self._reporter.own_faults():
            checks_forward, checks_backward = self._forward_is_due(), self._backward_is_due(args)
            self._before = generator_states()
            if checks_forward or checks_backward:
                self._record(args)
            self._tap = self._tap or BackwardTap(self._call, {})
        self._first_node = dynamo.next_autograd_node()
        self._call.own_seconds += self._clock() - start
        try:
            with self._foreign_calls.noting() if self._foreign_calls else contextlib.nullcontext():
                returned = self._graph.compiled(*args)
        except Exception as error:
            self._explain_failure(error)
            raise
        start = self._clock()
        with self._reporter.own_faults():
            self._after(returned, checks_forward, checks_backward)
        self._call.own_seconds += self._clock() - start
        return returned

    def _clock(self) -> float:
        if self._call.is_timed and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter()

    def explain_unrecorded_failure(self, args: tuple[Any, ...], error: Exception) -> None:
        """A graph that changes none of its inputs can still be recorded after it has raised."""
        captured = self._graph.captured
        if captured and not captured.changed_inputs and not captured.is_backward_pass and _may_be_a_fault(error):
            self._record(args)
            self._explain_failure(error)

    def _forward_is_due(self) -> bool:
        call, progress = self._call, self._progress
        progress.calls += 1
        if Counts.CHECKED_GRAPHS not in progress.reached:
            return progress.attempts.allows()
        randomness = self._graph.randomness  # a replay relies on what the graph's own checks learn of its draws
        is_covered = call.is_replayed and (randomness.is_proven or not randomness.is_random)
        return (call.is_chosen or progress.calls <= FIRST_CALLS) and not is_covered

    def _backward_is_due(self, args: tuple[Any, ...]) -> bool:
        call, progress, captured = self._call, self._progress, self._graph.captured
        if captured is None or not any(each.requires_grad for each in tensors_in(captured.inputs(args))):
            return False
        if Counts.CHECKED_BACKWARD_GRAPHS not in progress.reached:
            is_overdue, progress.is_gradient_overdue = progress.is_gradient_overdue, False
            return (
                call.is_chosen or progress.calls <= FIRST_CALLS or (is_overdue and progress.gradient_attempts.allows())
            )
        return call.is_chosen and not (call.is_replayed and call.function.replays_gradients)

    def _record(self, args: tuple[Any, ...]) -> None:
        if (captured := self._graph.captured) is None:
            self._refusal = self._graph.refusal
            return
        with self._reporter.checking(self._call) as attempt:
            reached = self._progress.reached
            is_first = Counts.CHECKED_GRAPHS not in reached or (
                Counts.BACKWARD_GRAPHS in reached and Counts.CHECKED_BACKWARD_GRAPHS not in reached
            )
            inputs = captured.inputs(args)
            recording = Recording(
                inputs,
                lambda roots: captured.module.forward(*roots.values()),
                self._graph.needs,
                name_outputs=lambda returned: dict(zip(captured.output_names, returned, strict=False)),
                changed=captured.changed_inputs,
                runs_only_torch=captured.runs_only_torch and all(map(_runs_no_python, inputs.values())),
                generous=is_first,
            )
            self._foreign_calls = ForeignCalls(recording.shared_storages, MemoryLimit(generous=is_first, lasting=True))
            self._reference = EagerReference(recording, self._foreign_calls, generous=is_first)
            self._tap = BackwardTap(self._call, recording.programs_tensors())
        self._refusal = attempt.refusal

    def _after(self, returned: Any, checks_forward: bool, checks_backward: bool) -> None:
        call, progress, reference, randomness = self._call, self._progress, self._reference, self._graph.randomness
        self._reporter.count_graph(call, progress, Counts.GRAPHS)
        progress.has_gradients |= any(each.requires_grad for each in tensors_in(returned))
        self._drawn = self._before, generator_states()
        real, is_wrong, is_judged = None, False, False
        if reference:
            with self._reporter.checking(call) as attempt:
                real = reference.recording.real_results(returned)
                if checks_forward:
                    is_wrong, is_judged = self._judge_forward(reference, real), True
            self._refusal = attempt.refusal
        if is_judged:
            call.has_checked_a_graph = True
            self._reporter.count_graph(call, progress, Counts.CHECKED_GRAPHS)
        elif checks_forward:
            call.graph_refusal = self._refusal
            progress.attempts.note_failure()
        call.keeps_stream &= randomness.keeps_stream
        if not are_same_states(*self._drawn):
            call.has_unknown_draws |= not randomness.is_proven
            if randomness.draws:
                call.draws.append(replace(randomness.draws, states=self._drawn))
        if reference:
            reference.recording.let_go_of_the_program()
        if real and checks_backward:  # it may return nothing, and change an input that needs a gradient
            progress.has_gradients |= any(map(self._is_differentiable_here, real.state.values()))
        if is_wrong:
            return
        if not (checks_backward and reference and real and self._wait_for_backward(reference, real)):
            assert self._tap
            if Counts.CHECKED_BACKWARD_GRAPHS not in progress.reached:
                outputs = {str(number): each for number, each in enumerate(tensors_in(returned))}
                self._tap.attach(
                    outputs, partial(_note_unchecked_backward, self._reporter, call, progress, self._refusal)
                )

    def _is_differentiable_here(self, value: Any) -> bool:
        return torch.is_tensor(value) and autograd.is_since(self._first_node, value.grad_fn)

    def _judge_forward(self, reference: EagerReference, real: Results) -> bool:
        """Return whether the graph's results are wrong."""
        with _learning(self._graph.needs):
            reference.recording.require_unchanged()
            eager = reference.run()
        if eager.error:
            verdict = self._judge_eager_failure(eager)
        else:
            eager, verdict = self._graph.randomness.judge(reference, eager, real, self._drawn)
            verdict = unguarded.confirm_results(verdict, reference, eager, real)
        differentiable = {path for path, each in eager.results.outputs.items() if getattr(each, "grad_fn", None)}
        if verdict.status == "pass":
            verdict = noticeable.structural_mismatch(eager, real, differentiable) or verdict
        if verdict.status == "mismatch":
            finding = Finding(
                "mismatch",
                verdict.tensor,
                str(verdict.detail),
                reference.recording,
                self._graph.captured,
                bool(differentiable),
            )
            self._reporter.report(self._call, finding)
        elif not self._call.is_replayed:
            if self._progress.calls == 1:
                self._reporter.saver.remember(self._call, reference.recording, self._graph.captured)
            feeds = intermediates.feeds_among(eager.results.outputs)
            intermediates.follow_cut_paths(self._call, feeds, real.outputs, self._first_node)
            later_errors.note(self._call, later_errors.restricted_among(eager.results.outputs), real.outputs)
        return verdict.status == "mismatch"

    def _judge_eager_failure(self, eager: Replay) -> Verdict:
        """Eager has raised, and the compiled graph has not. That counts only if our replay cannot be the cause."""
        assert eager.error
        if is_out_of_memory(eager.error):
            raise TooLarge
        in_replay = self._call.eager_error
        if not eager.is_operators_error and (in_replay is None or repr(in_replay) != repr(eager.error)):
            raise CannotCheck(f"its graph fails in eager with {describe_error(eager.error)[:200]}")
        return noticeable.raises_only_in_eager(eager.error)

    def _explain_failure(self, error: Exception) -> None:
        if (reference := self._reference) and _may_be_a_fault(error):
            with self._reporter.checking(self._call):
                reference.recording.require_unchanged()
                if not (eager := reference.run()).error:
                    trains = any(getattr(each, "grad_fn", None) for each in eager.results.outputs.values())
                    finding = Finding(
                        "error", type(error), describe_error(error), reference.recording, self._graph.captured, trains
                    )
                    self._reporter.report(self._call, finding)

    def _wait_for_backward(self, reference: EagerReference, real: Results) -> bool:
        call, progress, reporter, randomness = self._call, self._progress, self._reporter, self._graph.randomness
        is_random = not are_same_states(*self._drawn)
        reference.draws = [randomness.draws] if randomness.draws else []
        check = GradientCheck(
            reporter,
            call,
            reference,
            self._graph.captured,
            is_due=partial(_backward_has_arrived, reporter, call, progress, reference),
            on_end=partial(_note_backward_check, reporter, call, progress),
            trusts_draws=not is_random or (randomness.is_proven and not another_thread_runs_users_code()),
        )
        try:
            assert self._tap
            check.attach(self._tap, real.values())
        except CannotCheck as refusal:
            self._refusal = refusal.with_traceback(None)
            return False
        return True


# These three outlive the call, in autograd's hooks. As methods, they would keep its tensors alive.


def _backward_has_arrived(
    reporter: Reporter, call: WatchedCall, progress: GraphProgress, reference: EagerReference
) -> bool:
    """Return whether to check the gradients now."""
    reporter.count_graph(call, progress, Counts.BACKWARD_GRAPHS)
    reference.may_be_generous = Counts.CHECKED_BACKWARD_GRAPHS not in progress.reached
    if reference.may_be_generous:
        return progress.gradient_attempts.allows() or progress.calls <= FIRST_CALLS
    return call.is_required or reporter.budget.seconds_left(call.series) > 0


def _note_backward_check(
    reporter: Reporter, call: WatchedCall, progress: GraphProgress, refusal: CannotCheck | None
) -> None:
    if refusal is None:
        reporter.count_graph(call, progress, Counts.CHECKED_BACKWARD_GRAPHS)
    else:
        progress.gradient_attempts.note_failure()
        _note_unchecked_backward(reporter, call, progress, refusal)


def _note_unchecked_backward(
    reporter: Reporter, call: WatchedCall, progress: GraphProgress, refusal: CannotCheck | None
) -> None:
    with reporter.own_faults():
        reporter.count_graph(call, progress, Counts.BACKWARD_GRAPHS)
        progress.is_gradient_overdue = True
        if refusal:
            reporter.count_call(call, Counts.GRADIENTS_UNCHECKED, refusal)


@contextlib.contextmanager
def _learning(needs: Needs) -> Iterator[None]:
    """The real call has run, so it is too late to record more. The next recording does."""
    try:
        yield
    except NeedsCopies:
        needs.sharing = Sharing(min(needs.sharing + 1, Sharing.NOTHING))
        raise
    except NeedsGradients:
        needs.gradients = True
        raise


def _may_be_a_fault(error: Exception) -> bool:
    return not is_out_of_memory(error) and not replay.is_control_flow(error)


def _runs_no_python(value: Any) -> bool:
    """Return whether an input is an ordinary tensor or a number. A subclass's operators run its own code."""
    return type(value) in (torch.Tensor, torch.nn.Parameter, int, float, bool, type(None))
