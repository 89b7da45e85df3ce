"""Check the gradients of one call or graph, when the program's own backward pass goes through it."""

import contextlib
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals import autograd
from compilewatch.engine.internals.captured import CapturedGraph
from compilewatch.engine.internals.interception import hidden_from_dynamo
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.replay.foreign_operators import ForeignCalls
from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.refusal import CannotCheck, OtherDraws
from compilewatch.engine.replay.tensor_copier import ChangeDetector
from compilewatch.engine.watch import unguarded
from compilewatch.engine.watch.backward_tap import BackwardTap, Gradients
from compilewatch.engine.watch.functions import Finding, WatchedCall
from compilewatch.engine.watch.process_log import Counts
from compilewatch.engine.watch.reference import EagerReference
from compilewatch.engine.watch.reporter import Reporter

running_checks: list["GradientCheck"] = []  # those whose nodes a backward pass has entered, and not yet left
# By graph. A program that keeps each step's loss keeps each step's hooks, and must not keep each step's recording.
_awaiting_another_pass: weakref.WeakValueDictionary[int, "GradientCheck"] = weakref.WeakValueDictionary()


class GradientCheck:
    """`is_due` is asked when the pass arrives. `on_end` gets None after a check, or the reason why there was none.

    Unless `trusts_draws`, eager may be drawing other random numbers, and a difference proves nothing.
    """

    def __init__(
        self,
        reporter: Reporter,
        call: WatchedCall,
        reference: EagerReference,
        graph: CapturedGraph | None,
        *,
        is_due: Callable[[], bool],
        on_end: Callable[[CannotCheck | None], None],
        trusts_draws: bool = True,
    ) -> None:
        self._reporter, self.call, self._reference, self._graph = reporter, call, reference, graph
        self._is_due, self._on_end, self._trusts_draws = is_due, on_end, trusts_draws
        self._foreign_calls: ForeignCalls | None = None
        self._noting = contextlib.ExitStack()
        self._earlier_passes: list[tuple[Gradients, bool]] = []
        self._keeps_graph = False

    def attach(self, tap: BackwardTap, results: dict[str, Any]) -> bool:
        """Wait for the backward pass, and return whether there can be one."""
        self._tap = weakref.proxy(tap)  # the tap owns this, and a cycle would keep the recording for longer
        self._detectors = {path: ChangeDetector(each) for path, each in results.items() if has_plain_storage(each)}
        return tap.attach(results, self._start, self._end)

    def explain_failure(self, error: Exception) -> bool:
        """The compiled backward pass has raised. Return whether eager's is known to succeed."""
        self._stop_noting()
        changed = [path for path, each in self._detectors.items() if each.has_changed()]
        passes = [*self._earlier_passes, (self._tap.incoming, False)]
        if autograd.is_about_saved_tensors(error) and not changed and len(passes) == 1:
            return False  # what the program did to the saved tensors was not seen
        with self._reporter.checking(self.call):
            return not self._reference.backward_raises(passes, self._tap.wanted, changed)
        return False

    def abandon(self) -> None:
        self._stop_noting()
        self._tap.end_pass()
        self._tap.detach()

    def finding(self, kind: Any, subject: object, detail: str) -> Finding:
        gradients = {}
        with contextlib.suppress(ReferenceError):  # the pass is over
            gradients = dict(self._tap.incoming)
        return Finding(kind, subject, detail, self._reference.recording, self._graph, True, gradients)

    def _start(self) -> None:
        with self._reporter.own_faults():
            self._is_checking = not self._earlier_passes and self._is_due()
            if autograd.is_in_backward_pass():  # not if compiled autograd takes over
                running_checks.append(self)
                self._keeps_graph = autograd.keeps_graph()
                if self._graph and self._is_checking:
                    self._foreign_calls = ForeignCalls(self._reference.recording.shared_storages, MemoryLimit())
                    self._noting.enter_context(self._foreign_calls.noting())

    def _end(self) -> None:
        tap = self._tap
        with self._reporter.own_faults():
            self._stop_noting()
            if self._is_checking:
                with self._reporter.checking(self.call) as attempt:
                    self._judge()
                self._on_end(attempt.refusal)
            # Eager can run a further pass from the other results. One compiled graph cannot, and that is worth seeing.
            if self._graph and not self._keeps_graph and len(tap.incoming) < len(tap.result_paths):
                zeros = {path: each.new_zeros(()).expand(each.shape) for path, each in tap.incoming.items()}
                self._earlier_passes.append((zeros, False))
                self._await_another_pass()
            elif self._keeps_graph and tap.has_unwanted_inputs:  # as in `autograd.grad` for a penalty, then `backward`
                self._await_another_pass()
            else:
                tap.detach()

    def _await_another_pass(self) -> None:
        key = id(self._graph or self.call.function)
        if (earlier := _awaiting_another_pass.get(key, self)) is not self:
            earlier._tap.detach()
        _awaiting_another_pass[key] = self

    def _judge(self) -> None:
        verdict, unreached = self._reference.judge_gradients(self._tap, self._tap.outgoing, self._foreign_calls)
        verdict = unguarded.confirm_gradients(verdict, self._reference, self._tap, self._foreign_calls)
        self._foreign_calls = None
        if verdict.status == "mismatch" and not self._trusts_draws:
            raise OtherDraws
        if verdict.status == "mismatch" and self._reference.recording.torch_state.may_alter_saved_tensors:
            reason = "they differ from eager's, and the program's hooks for saved tensors may be the cause"
            raise CannotCheck(reason, "Watch it once without those hooks.")
        self._reporter.count_call(self.call, Counts.GRADIENTS_CHECKED)
        if verdict.status == "mismatch":
            self._report(verdict)
            return
        weights = self._tap.weights
        if idle := {path: weights[path] for path in unreached if path in weights and weights[path].grad is None}:
            autograd.after_backward_pass(hidden_from_dynamo(partial(self._look_at_idle_weights, idle)))

    def _look_at_idle_weights(self, weights: dict[str, torch.Tensor]) -> None:
        """Zeros in place of no gradient show only if no other part of the program has given the weight one."""
        with self._reporter.own_faults():
            for path, weight in weights.items():
                if weight.grad is not None and not weight.grad.any():
                    detail = f"{path}.grad is all zeros, and None in eager. An optimizer skips only what is None"
                    self._report(Verdict("mismatch", detail, "gradient", tensor=f"{path}.grad"))
                    return

    def _report(self, verdict: Verdict) -> None:
        self._reporter.report(self.call, self.finding("mismatch", verdict.tensor, str(verdict.detail)))

    def _stop_noting(self) -> None:
        self._noting.close()
        if self in running_checks:
            running_checks.remove(self)
