"""Run the attempts of a search, each in a process of its own, within a budget of time."""

import contextlib
import math
import pickle
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.process.children import ProcessResult, ProcessSpec
from compilewatch.engine.process.phases import COMPILED_PHASE, Aborted
from compilewatch.engine.ranks import own_rank, rank_count

T = TypeVar("T")
# A search runs in the parent, and asks for child processes. It must not compute with torch, or it could not fork.
Search = Generator[ProcessSpec, ProcessResult[Any], T]


class BudgetSpent(Exception):
    """There is no time left for the trial that was asked for."""


class Trials:
    """Starts the trials of one search, and counts their time against its budget."""

    def __init__(self, folder: Path, budget: float, timeout: float, *, on_every_rank: bool = False) -> None:
        self.count, self.longest_seconds = 0, 0.0
        self.seconds_left = budget
        self.timeout = timeout  # of one trial
        self._folder, self._on_every_rank = folder, on_every_rank

    def new_folder(self) -> Path:
        """Return an empty folder among the search's scratch files."""
        self._folder.mkdir(parents=True, exist_ok=True)
        (folder := self._folder / str(len(list(self._folder.iterdir())))).mkdir()
        return folder

    @contextlib.contextmanager
    def using_at_most(self, share: float) -> Iterator[None]:
        """Keep the rest of the remaining budget for the steps that follow."""
        kept = self.seconds_left * (1 - share)
        self.seconds_left -= kept
        try:
            yield
        finally:
            self.seconds_left += kept

    def run(
        self, title: str | None, function: Callable[[], T], *, cache: str = "cache", is_required: bool = False
    ) -> Search[T | Verdict]:
        """Return what the function returns in a child process, or a verdict if it raises or the process dies.

        `title` goes into the log, from which a user can follow the search. Trials with the same `cache` share their
        compiler cache. One that `is_required` runs even if the budget is spent.
        """
        timeout = self.timeout if is_required else min(self.timeout, self.seconds_left)
        if timeout <= 0:
            raise BudgetSpent
        file = self.new_folder() / "returned.pickle"
        call = partial(_call, title and f"Trial {self.count + 1}: {title}", function, file, self._on_every_rank)
        result = yield ProcessSpec(call, timeout, cache, self._on_every_rank)
        self.count += 1
        self.longest_seconds = max(self.longest_seconds, result.charged_seconds)
        self.seconds_left -= result.charged_seconds
        outcome = result.outcome
        if outcome.status == "pass":
            return pickle.loads(file.read_bytes())  # type: ignore[no-any-return]
        if outcome.status == "timeout" and timeout < self.timeout:
            raise BudgetSpent
        is_compilers = outcome.status != "crash" or result.phase_tag == COMPILED_PHASE
        return Verdict(outcome.status if is_compilers else "inconclusive", outcome.detail)


def run_here(search: Search[T]) -> T:
    """Run a search's trials in this process, without a timeout."""
    try:
        spec = next(search)
        while True:
            spec.function()
            spec = search.send(ProcessResult(Verdict("pass"), 0, 0, None))
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]


def smallest_subset(items: Sequence[T], holds: Callable[[list[T]], Search[bool]]) -> Search[list[T]]:
    """Return a part of `items` for which `holds` is still true, by leaving out ever shorter runs of them."""
    kept, size = list(items), len(items)
    while size > 1 and len(kept) > 1:
        size = math.ceil(min(size, len(kept)) / 2)
        for start in reversed(range(0, len(kept), size)):
            rest = kept[:start] + kept[start + size :]
            if rest and (yield from holds(rest)):
                kept = rest
    return kept


def _call(title: str | None, function: Callable[[], Any], file: Path, on_every_rank: bool) -> None:
    if title:
        print(title)
    start = time.monotonic()
    try:
        returned = function()
    except Aborted as failure:
        if on_every_rank and rank_count() > 1:
            raise  # the other ranks may be waiting for this one, so the parent must end them
        returned = Verdict.of_failure(failure)
    if title:
        is_verdict = isinstance(returned, Verdict)
        ending = ": ".join(filter(None, [returned.status, returned.detail])) if is_verdict else "done"
        print(f"  {time.monotonic() - start:.1f} s, {ending.splitlines()[0]}")
    if not on_every_rank or own_rank() == 0:
        file.write_bytes(pickle.dumps(returned))
