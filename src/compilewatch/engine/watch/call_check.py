"""Check one call of a compiled function against a replay of its Python in eager.

Unlike a graph's check, this also sees Dynamo's faults: a stale guard, or a side effect that is lost. It is possible
only where every step of the function is known to be harmless.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import torch

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import distributions, dynamo, interception, replay
from compilewatch.engine.process.phases import describe_error, is_out_of_memory
from compilewatch.engine.replay.cached_functions import keep_bypassed_results
from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.recording import Recording, Replay, Sharing
from compilewatch.engine.replay.refusal import CannotCheck, NeedsCopies, NeedsGradients, OtherDraws, TooLarge
from compilewatch.engine.replay.results import Results, Values, is_computed_iterator, top_level
from compilewatch.engine.replay.threads import another_thread_runs_users_code
from compilewatch.engine.tensors import Function, storage_bytes
from compilewatch.engine.watch import calling_code, intermediates, later_errors, noticeable, unguarded
from compilewatch.engine.watch.backward_tap import BackwardTap
from compilewatch.engine.watch.call_draws import CallDraws, guess_draws
from compilewatch.engine.watch.functions import Finding, WatchedCall
from compilewatch.engine.watch.gradient_check import GradientCheck
from compilewatch.engine.watch.process_log import Counts
from compilewatch.engine.watch.reference import EagerReference
from compilewatch.engine.watch.reporter import Reporter
from compilewatch.engine.watch.suspects import SuspectValues

_HOOKED_WRAPPER = "Global module hooks run once more for `torch.compile(module)`, but not after `module.compile()`"


class CallCheck:
    """Create it just before the real call. Any method may raise CannotCheck."""

    def __init__(self, reporter: Reporter, call: WatchedCall, function: Function, args: Any, kwargs: Any) -> None:
        self._reporter, self._call = reporter, call
        self._has_hooked_wrapper = interception.is_in_a_hooked_wrapper()
        self._reference, eager = _first_replay(call, {"self": function, "args": args, "kwargs": kwargs})
        if eager.error and is_out_of_memory(eager.error):
            raise TooLarge
        outputs = eager.results.outputs
        MemoryLimit(lasting=True).reserve(storage_bytes(outputs), self._reference.recording.device)
        self._differentiable = {path for path, each in outputs.items() if getattr(each, "grad_fn", None)}
        self._feeds, self._restricted = intermediates.feeds_among(outputs), later_errors.restricted_among(outputs)
        self._eager = _without_autograd_graph(eager)
        del outputs, eager  # and with them eager's saved tensors
        self._device = get_device(self._reference.recording.device.type)
        self._eager_ms = self._time_eager()
        call.is_timed = self._eager_ms is not None
        self._tap = BackwardTap(call, self._reference.recording.programs_tensors())
        self._first_node = dynamo.next_autograd_node()
        self._changed_by_compiles: set[str] | None = set()  # None if that is not known
        call.eager_error, call.after_compile = self._eager.error, self._note_compile
        call.is_replayed = self._eager.error is None  # if not, the graphs' own checks must tell why

    def run(self, make_call: Function) -> Any:
        """Make the real call. If eager was timed, log the pair: a slow spell of the machine has then met both."""
        call, returned = self._call, []
        if not call.is_timed:
            return make_call()
        ms = self._device.timer(lambda: returned.append(make_call()), 1) - 1000 * call.own_seconds
        if call.graphs and not call.has_compiled and ms > 0:
            call.series.timed_calls += 1
            self._reporter.log.write("times", call.function.place, eager_ms=self._eager_ms, compiled_ms=ms)
        return returned.pop()

    def _note_compile(self) -> None:
        """Tracing runs some of the program's Python, such as a lazy module's. What that changes is no fault."""
        known, self._changed_by_compiles = self._changed_by_compiles, None
        with self._reporter.checking(self._call):
            if known is not None:
                recording = self._reference.recording
                self._changed_by_compiles = known | recording.changed_so_far(recording.real_results(None))

    def _compare(self, eager: Replay, real: Results, *, is_alone: bool) -> SuspectValues:
        """Compare the values, apart from those that a compile or another thread may have changed."""
        changed = set[str]()
        if is_alone and self._changed_by_compiles is not None:
            changed = self._reference.recording.changed_so_far(real) - self._changed_by_compiles
        suspects = self._reference.compare(eager, real, changed)
        for path in () if is_alone else real.arrays.intersection(suspects.paths):
            suspects.forget(path)
        return suspects

    def _time_eager(self) -> float | None:
        call, eager = self._call, self._eager
        # Without a guard, nothing would keep its memory in bounds, or its draws apart from another thread's.
        is_unsafe = call.function.needs.is_lean or another_thread_runs_users_code()
        if eager.error or eager.returns_generator or is_unsafe or not self._reporter.budget.allows_timing(call.series):
            return None
        try:
            return self._reference.recording.time_eager(partial(self._device.timer, calls=1))
        except CannotCheck:
            return None

    def judge_failure(self, error: Exception) -> None:
        """The real call has raised."""
        if is_out_of_memory(error) or replay.is_control_flow(error):
            return
        # Any other exception of the replay's could come from our copying, and would not excuse the compiler.
        eager_refuses_too = self._eager.is_operators_error
        if self._eager.error is None or (interception.is_compiler_failure(error) and not eager_refuses_too):
            self._report("error", type(error), describe_error(error))
            return
        is_eagers_own = eager_refuses_too or self._eager.is_codes_error
        if is_eagers_own and calling_code.is_handled_otherwise(self._eager.error, error):
            expected = type(self._eager.error).__name__
            self._report("error", type(error), f"{describe_error(error)}. The program expects eager's {expected}")
        elif type(error) is type(self._eager.error) and (verdict := self._state_after_failure(error)):
            self._report("mismatch", verdict.tensor, f"after an exception, {verdict.detail}")

    def _state_after_failure(self, error: Exception) -> Verdict | None:
        """Compare what is left after an exception that eager raises too. Only a program that goes on can notice."""
        reference, eager = self._reference, self._eager
        if left_behind := noticeable.state_left_behind(eager):
            return left_behind
        if not (eager.is_operators_error or eager.is_codes_error) or not calling_code.goes_on_after(error):
            return None
        draws, is_alone = CallDraws(self._call, reference), not another_thread_runs_users_code()
        self._call.has_unknown_draws = True  # the graph that raised has not told what it drew
        reference.recording.require_unchanged()
        reference.expected_error = type(error)
        verdict = reference.judge(
            self._compare(eager, reference.recording.real_results(None), is_alone=is_alone), eager
        )
        return verdict if verdict.status == "mismatch" and not draws.may_differ(eager, is_alone=is_alone) else None

    def judge(self, returned: Any) -> None:
        """The real call has returned. Judge its results, and wait for its backward pass."""
        call, recording = self._call, self._reference.recording
        real = recording.real_results(returned)
        names = [name for name, _ in recording.shared_values.values()]
        call.function.state.follow(recording.programs_objects(), names)
        call.function.needs.names |= {name.key: name for name in names if name.is_users_global}
        verdict = self._judge_eager_failure() if self._eager.error else self._judge_results(real, returned)
        recording.let_go_of_the_program()
        if verdict.status == "mismatch":
            self._report("mismatch", verdict.tensor, str(verdict.detail))
            return
        call.function.has_replayed = True
        self._reporter.saver.remember(call, recording, None)
        intermediates.follow_cut_paths(call, self._feeds, real.outputs, self._first_node)
        later_errors.note(call, self._restricted, real.outputs)
        if call.function.gradient_replays.allows():
            is_due = partial(_backward_has_arrived, self._reporter, call)
            on_end = partial(_note_backward_check, self._reporter, call)
            try:
                check = GradientCheck(
                    self._reporter,
                    call,
                    self._reference,
                    None,
                    is_due=is_due,
                    on_end=on_end,
                    trusts_draws=not call.has_unknown_draws,
                )
                check.attach(self._tap, real.values())
            except CannotCheck as refusal:
                on_end(refusal)

    def _judge_eager_failure(self) -> Verdict:
        """Eager has raised, and the real call has not. That counts only if our copying cannot be the cause."""
        error = self._eager.error
        assert error
        is_deliberate = isinstance(error, AssertionError | ValueError) or self._eager.is_operators_error
        is_evidence = self._eager.is_codes_error or (is_deliberate and self._call.function.has_replayed)
        if self._eager.asks_whether_compiled or not is_evidence:
            raise CannotCheck(f"its eager replay fails with {type(error).__name__}")
        return noticeable.raises_only_in_eager(error)

    def _judge_results(self, real: Results, returned: Any) -> Verdict:
        call, reference, eager = self._call, self._reference, self._eager
        if left_behind := noticeable.state_left_behind(eager):  # a further replay would start in that state
            return left_behind
        draws, is_alone = CallDraws(call, reference), not another_thread_runs_users_code()
        if refusal := draws.refusal_for_numpy(eager):
            self._reporter.count_call(call, Counts.UNJUDGED, refusal)
            raise refusal
        try:
            reference.recording.require_unchanged()
        except NeedsCopies:
            call.function.needs.sharing = Sharing.NOTHING
            raise
        if any(map(is_computed_iterator, top_level(returned))):
            if early := self._side_effect_of_a_generator(real, is_alone=is_alone):
                return early
            reference.options = replace(reference.options, uses_up_generators=True)
        if not draws.replace_guess() or reference.options.uses_up_generators:
            eager = reference.run()
        if eager.error:
            raise CannotCheck(f"its eager replay fails with {type(eager.error).__name__}")
        if not noticeable.changes_or_returns_anything(eager):
            raise CannotCheck("it returns no values, and changes none")
        verdict = reference.judge(self._compare(eager, real, is_alone=is_alone), eager)
        if verdict.status == "mismatch" and draws.may_differ(eager, is_alone=is_alone):
            raise OtherDraws
        verdict = unguarded.confirm_results(verdict, reference, eager, real)
        if verdict.status == "mismatch":
            return verdict
        if not eager.asks_whether_compiled:
            keep_bypassed_results(eager.cached_functions, [*eager.before.values(), *eager.results.state.values()])
        return (
            noticeable.structural_mismatch(eager, real, self._differentiable)
            or (is_alone and draws.python_mismatch(eager))
            or (is_alone and self._skipped_validation(eager))
            or (calling_code.reads_in_memory_order() and noticeable.other_strides(eager, real))
            or verdict
        )

    def _side_effect_of_a_generator(self, real: Results, *, is_alone: bool) -> Verdict | None:
        """Dynamo has run a generator to its end. In eager, nothing happens until the program asks for an item."""
        without_outputs = replace(self._eager, results=replace(self._eager.results, outputs={}, about_outputs={}))
        suspects = self._compare(without_outputs, replace(real, outputs={}), is_alone=is_alone)
        verdict = self._reference.judge(suspects, without_outputs)
        return verdict if verdict.status == "mismatch" else None

    def _skipped_validation(self, eager: Replay) -> Verdict | None:
        """This takes a replay of its own, since validating also fills a distribution's lazy attributes."""
        if eager.asks_whether_compiled or not (eager.uses_distributions and distributions.would_validate_in_eager()):
            return None
        with distributions.validating():
            error = self._reference.run().error
        if error is None or is_out_of_memory(error) or self._reference.run().error:
            return None
        verdict = noticeable.raises_only_in_eager(error)
        return replace(verdict, detail=f"a distribution has no `validate_args=True`, so {verdict.detail}")

    def _report(self, kind: Any, subject: object, detail: str) -> None:
        if kind == "mismatch" and self._has_hooked_wrapper:
            detail = f"{detail}. {_HOOKED_WRAPPER}"
        finding = Finding(kind, subject, detail, self._reference.recording, trains=bool(self._differentiable))
        values = self._eager.results.values()
        is_about_python = subject in values and not torch.is_tensor(values[str(subject)])
        self._reporter.report(self._call, replace(finding, is_about_python=is_about_python))


def _first_replay(call: WatchedCall, roots: Values) -> tuple[EagerReference, Replay]:
    """Record the call and replay it. If the replay needs more than was copied, record it again."""
    needs = call.function.needs
    while True:
        reference = EagerReference(Recording(roots, _make_call, needs))
        reference.draws = guess_draws(call)
        try:
            if (eager := reference.run()).returns_generator:
                reference.run(uses_up_generators=True)  # to record the globals that the generator uses, too
                eager = reference.run()
            return reference, eager
        except NeedsCopies:
            if needs.sharing is Sharing.NOTHING:
                raise
            needs.sharing = Sharing(needs.sharing + 1)
        except NeedsGradients:
            needs.gradients = True


def _make_call(roots: Values) -> Any:
    return roots["self"](*roots["args"], **roots["kwargs"])


def _without_autograd_graph(eager: Replay) -> Replay:
    """Free eager's saved tensors before the real call makes its own."""

    def detached(values: Values) -> Values:
        return {path: each.detach() if torch.is_tensor(each) else each for path, each in values.items()}

    results = eager.results
    results = replace(results, outputs=detached(results.outputs), state=detached(results.state))
    return replace(eager, results=results, leaves={})


def _backward_has_arrived(reporter: Reporter, call: WatchedCall) -> bool:
    return call.is_required or reporter.budget.seconds_left(call.series) > 0


def _note_backward_check(reporter: Reporter, call: WatchedCall, refusal: CannotCheck | None) -> None:
    function = call.function
    function.replays_gradients = refusal is None
    if refusal:
        function.gradient_replays.note_failure()
        return
    function.gradient_replays.note_success()
    for graph in call.graphs:
        if Counts.BACKWARD_GRAPHS in graph.reached:
            reporter.count_graph(call, graph, Counts.CHECKED_BACKWARD_GRAPHS)
