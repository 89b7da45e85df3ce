"""A run's progress, by stage and case, on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from compilewatch.contract.case import Case
from compilewatch.contract.names import Stage
from compilewatch.contract.records import Result
from compilewatch.report.rows import printable

_LONGEST_DETAIL = 160
_MOST_LINES_OF_PASSES = 100


class Progress:
    """Plain lines, which read the same in a terminal and in a CI log, and cost timed work no redrawing."""

    def __init__(self) -> None:
        self._done = self._total = 0
        self._copies: list[Callable[[str], object]] = []

    def say(self, text: str) -> None:
        print(printable(text), file=sys.stderr, flush=True)
        for copy in self._copies:
            copy(text)

    @contextlib.contextmanager
    def copied_to(self, copy: Callable[[str], object]) -> Iterator[None]:
        self._copies.append(copy)
        try:
            yield
        finally:
            self._copies.remove(copy)

    def stage(self, stage: Stage, total: int, pending: int) -> None:
        self._done, self._total = total - pending, total
        self.say(stage + (f" ({self._done} of {total} done before)" if self._done and stage != "environment" else ""))

    def result(self, result: Result, case: Case | None) -> None:
        self._done += 1
        outcome, every = result.outcome, -(-self._total // _MOST_LINES_OF_PASSES)
        if outcome.status in ("pass", "skipped") and self._done % every and self._done < self._total:
            return
        words = [f"  {self._done:>{len(str(self._total))}}/{self._total}", f"{outcome.status:<12}"]
        if case:
            words.append(case.label)
        if machine := outcome.environment:
            words.append(f"torch {machine.torch_version} on {machine.gpu or machine.cpu}")
        if result.seconds is not None:
            words.append(f"{result.seconds:.1f} s")
        if outcome.detail:
            words.append(outcome.detail.partition("\n")[0][:_LONGEST_DETAIL])
        self.say("  ".join(words))
