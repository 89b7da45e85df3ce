"""Print a run's progress, by stage and case, on standard error."""

import contextlib
import copy
import math
import sys
from collections.abc import Callable

from compilewatch.contract.case import Case
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.records import Result
from compilewatch.contract.stages import DIAGNOSE, ENVIRONMENT
from compilewatch.report.rows import printable

_LONGEST_DETAIL = 160
_MAX_PASS_LINES = 100  # per stage; every failure gets a line


class Progress:
    """Prints plain lines, which read the same in a terminal and in a CI log. progress_bar.py adds the time left."""

    def __init__(self) -> None:
        self._done = self._total = 0
        self._copies: list[Callable[[str], object]] = []
        self._prefix = self._stage = ""

    def with_prefix(self, name: str) -> "Progress":
        """Return a Progress that starts each line with `[name]`, for one of several runs."""
        part = copy.copy(self)
        part._prefix = f"[{name}] "
        return part

    def say(self, text: str) -> None:
        text = self._prefix + text
        with contextlib.suppress(OSError):  # a log on a full disk must not be what stops a run
            print(printable(text), file=sys.stderr, flush=True)
        for write in self._copies:
            write(text)

    def copy_to(self, write: Callable[[str], object]) -> None:
        """Pass every later line to `write` too."""
        self._copies.append(write)

    def stage(self, stage: str, total: int, pending: int) -> None:
        """Announce a stage, which has `pending` of its `total` cases left to run."""
        self._stage, self._done, self._total = stage, total - pending, total
        self.say(stage + (f" ({self._done} of {total} done before)" if self._done and stage != ENVIRONMENT else ""))

    def recheck(self, result: Result, case: Case) -> None:
        """Print how an unchanged case's recheck ended. Whatever went wrong, the later stages give the verdict."""
        outcome = result.outcome
        if outcome.status != "pass":
            outcome = Outcome(status="inconclusive", detail=f"it will be measured in full: {outcome.detail}")
        self.result(result.model_copy(update={"stage": self._stage, "outcome": outcome}), case)

    def result(self, result: Result, case: Case | None) -> None:
        """Count a result, and print it unless it is one of very many passes."""
        self._done += 1
        self._total = max(self._total, self._done)  # on workers, the number of diagnoses is not known in advance
        outcome, every = result.outcome, math.ceil(self._total / _MAX_PASS_LINES)
        if outcome.status in ("pass", "skipped") and self._done % every and self._done < self._total:
            return
        status = "diagnosed" if (result.stage, outcome.status) == (DIAGNOSE, "pass") else outcome.status
        words = [f"  {self._done:>{len(str(self._total))}}/{self._total}", f"{status:<12}"]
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
