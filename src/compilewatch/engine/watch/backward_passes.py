"""Follow each of the program's backward passes as a whole: its exceptions, and whether autograd is compiled."""

import contextlib
from collections.abc import Iterator
from typing import Any

from compilewatch.engine.internals import autograd
from compilewatch.engine.internals.torch_state import uses_compiled_autograd
from compilewatch.engine.process.phases import describe_error, is_out_of_memory
from compilewatch.engine.replay.recording import this_thread
from compilewatch.engine.watch import intermediates
from compilewatch.engine.watch.backward_tap import waiting_taps
from compilewatch.engine.watch.functions import Finding, WatchedCall
from compilewatch.engine.watch.gradient_check import running_checks
from compilewatch.engine.watch.process_log import Counts
from compilewatch.engine.watch.reporter import Reporter


class BackwardPasses:
    """`latest_call` and `checked_backward_graphs` are kept up to date by the watcher."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self.latest_call: WatchedCall | None = None  # with gradients on
        self.checked_backward_graphs = 0  # runs of compiled autograd's graphs that have been checked at some time

    @contextlib.contextmanager
    def around(self, roots: Any, inputs: Any) -> Iterator[None]:
        if this_thread.is_replaying:
            yield
            return
        lost, taken_over, checked_before = None, [], self.checked_backward_graphs
        outer_checks = list(running_checks)  # reentrant checkpointing runs one pass inside another
        with self._reporter.own_faults():
            lost = intermediates.lost_gradient(roots, inputs)
            if waiting_taps and uses_compiled_autograd():
                taken_over = self._leave_to_compiled_autograd(roots)
        try:
            yield
        except BaseException as error:
            with self._reporter.own_faults():
                self._after_failure(error, lost, [each for each in running_checks if each not in outer_checks])
            raise
        with self._reporter.own_faults():
            if lost:
                self._reporter.report(lost[0], Finding("mismatch", lost[1], lost[2]))
            if self.checked_backward_graphs > checked_before:
                for call in taken_over:
                    self._count_as_checked(call)

    def _leave_to_compiled_autograd(self, roots: Any) -> list[WatchedCall]:
        """Remove our hooks, which it would compile. Its own graphs are checked like any other."""
        reached, calls = autograd.edges_below(roots), []
        for tap in list(waiting_taps):
            if not reached.isdisjoint(tap.result_paths):
                tap.on_start()
                tap.detach()
                calls.append(tap.call)
        return calls

    def _count_as_checked(self, call: WatchedCall) -> None:
        self._reporter.count_call(call, Counts.GRADIENTS_CHECKED)
        for graph in call.graphs:
            if Counts.BACKWARD_GRAPHS in graph.reached:
                self._reporter.count_graph(call, graph, Counts.CHECKED_BACKWARD_GRAPHS)

    def _after_failure(self, error: BaseException, lost: Any, checks: list[Any]) -> None:
        try:
            if not isinstance(error, Exception) or is_out_of_memory(error):
                return
            detail = f"its backward pass raises {describe_error(error)}"
            if autograd.is_from_compiled_backward(error):
                check = checks[0] if checks else None
                if autograd.is_compiled_backwards_own(error) or (check and check.explain_failure(error)):
                    finding = (
                        check.finding("error", type(error), detail) if check else Finding("error", type(error), detail)
                    )
                    if call := check.call if check else self.latest_call:
                        call.findings.append(finding)
                        self._reporter.log_findings(call)
            elif lost:
                self._reporter.report(lost[0], Finding("error", type(error), f"{lost[2]}, and {detail}"))
        finally:
            for check in checks:
                check.abandon()
            self._reporter.log_waiting_findings()
