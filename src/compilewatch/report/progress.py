"""A run's progress, by stage and case, on standard error."""

import contextlib
import copy
import sys
from collections.abc import Callable, Iterator

from compilewatch.contract.case import Case
from compilewatch.contract.records import Result
from compilewatch.report.rows import printable

_LONGEST_DETAIL = 160
_MOST_LINES_OF_PASSES = 100


class Progress:
    """Plain lines, which read the same in a terminal and in a CI log, and cost timed work no redrawing."""

    def __init__(self) -> None:
        self._done = self._total = 0
        self._copies: list[Callable[[str], object]] = []
        self._prefix = self._stage = ""

    def about(self, name: str) -> "Progress":
        """For one of several runs that report here."""
        part = copy.copy(self)
        part._prefix = f"[{name}] "
        return part

    def say(self, text: str) -> None:
        text = self._prefix + text
        with contextlib.suppress(OSError):  # a log on a full disk must not be what stops a run
            print(printable(text), file=sys.stderr, flush=True)
        for tell in self._copies:
            tell(text)

    @contextlib.contextmanager
    def copied_to(self, tell: Callable[[str], object]) -> Iterator[None]:
        self._copies.append(tell)
        try:
            yield
        finally:
            self._copies.remove(tell)

    def stage(self, stage: str, total: int, pending: int) -> None:
        self._stage, self._done, self._total = stage, total - pending, total
        self.say(stage + (f" ({self._done} of {total} done before)" if self._done and stage != "environment" else ""))

    def result(self, result: Result, case: Case | None) -> None:
        self._done += 1
        outcome, every = result.outcome, -(-self._total // _MOST_LINES_OF_PASSES)
        if outcome.status in ("pass", "skipped") and self._done % every and self._done < self._total:
            return
        words = [f"  {self._done:>{len(str(self._total))}}/{self._total}", f"{outcome.status:<12}"]
        if result.stage != self._stage:  # shards go through the stages each at its own pace
            words.append(f"{result.stage:<11}")
        if case:
            words.append(case.label)
        if machine := outcome.environment:
            words.append(f"torch {machine.torch_version} on {machine.gpu or machine.cpu}")
        if result.seconds is not None:
            words.append(f"{result.seconds:.1f} s")
        if outcome.detail:
            words.append(outcome.detail.partition("\n")[0][:_LONGEST_DETAIL])
        self.say("  ".join(words))
