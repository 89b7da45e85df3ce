"""Run the many small experiments of a diagnosis, each in a process of its own, within a budget of time."""

import contextlib
import math
import pickle
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.names import Status
from compilewatch.engine.process.phases import COMPILED_PHASE, Aborted
from compilewatch.stages.isolation.protocol import ProcessResult, ProcessSpec, case_folder

T = TypeVar("T")
# Like a `CaseCoroutine`, this runs in the parent, asks for child processes, and must not compute with torch.
Search = Generator[ProcessSpec, ProcessResult, T]
_WRONG_VALUES = ("values", "gradient", "mutation", "nonfinite", "dtype", "shape", "structure")


class BudgetSpent(Exception):
    """There is no time left for the trial that was asked for."""


@dataclass(frozen=True)
class Symptom:
    """How a trial ended. `kind`, `call` and `tensor` are those of the contract's `Accuracy`."""

    status: Status
    detail: str | None = None
    kind: str | None = None
    call: int | None = None
    tensor: str | None = None
    raised_by: tuple[str, str] | None = None  # for an error: the type of its first cause, and the function that raised
    raised_in_backward: bool = False

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def shows(self, fault: "Symptom") -> bool:
        """Return whether this can be the same fault, seen in a part of the model."""
        if self.status != fault.status or self.raised_by != fault.raised_by:
            return False
        # Wrong aliasing shows as wrong values only after a write. Most models have some that is harmless.
        related = (*_WRONG_VALUES, "aliasing") if fault.kind == "mutation" else _WRONG_VALUES
        return self.kind == fault.kind or (self.kind in related and fault.kind in related)


class Trials:
    """Starts one case's trials, and counts their time."""

    def __init__(self, case: Case, job: Job) -> None:
        self.case, self.job = case, job
        self.count, self.longest_seconds = 0, 0.0
        self.timeout = case.timeout  # of one trial
        self._seconds_left = job.config.diagnose.budget
        self._folder = case_folder(case.id, job) / "diagnose"

    def new_folder(self) -> Path:
        """Return an empty folder, which is removed with the run's other scratch files."""
        self._folder.mkdir(parents=True, exist_ok=True)
        (folder := self._folder / str(len(list(self._folder.iterdir())))).mkdir()
        return folder

    @contextlib.contextmanager
    def using_at_most(self, share: float) -> Iterator[None]:
        """Keep the rest of the remaining budget for the steps that follow."""
        kept = self._seconds_left * (1 - share)
        self._seconds_left -= kept
        try:
            yield
        finally:
            self._seconds_left += kept

    def run(self, title: str, function: Callable[[], T]) -> Search[T | Symptom]:
        """Return what the function returns in a child process, or a symptom if it raises or the process dies.

        `title` goes into the case's log, from which a user can follow the search.
        """
        if self._seconds_left <= 0:
            raise BudgetSpent
        file, timeout = self.new_folder() / "returned.pickle", min(self.timeout, self._seconds_left)
        call = partial(_call, f"Trial {self.count + 1}: {title}", function, file)
        result = yield ProcessSpec(call, timeout, on_every_rank=False)
        self.count, self.longest_seconds = self.count + 1, max(self.longest_seconds, result.charged_seconds)
        self._seconds_left -= result.charged_seconds
        outcome = result.outcome
        if outcome.status == "pass":
            return pickle.loads(file.read_bytes())  # type: ignore[no-any-return]
        if outcome.status == "timeout" and timeout < self.timeout:
            raise BudgetSpent
        is_compilers = outcome.status != "crash" or result.phase_tag == COMPILED_PHASE
        return Symptom(outcome.status if is_compilers else "inconclusive", outcome.detail)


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


def _call(title: str, function: Callable[[], Any], file: Path) -> Outcome:
    print(title)
    start = time.monotonic()
    try:
        returned = function()
    except Aborted as failure:
        returned = _symptom_of(failure)
    ending = ": ".join(filter(None, [returned.status, returned.detail])) if isinstance(returned, Symptom) else "done"
    print(f"  {time.monotonic() - start:.1f} s, {ending.splitlines()[0]}")
    file.write_bytes(pickle.dumps(returned))
    return Outcome(status="pass")


def _symptom_of(failure: Aborted) -> Symptom:
    if failure.status != "error" or not (error := failure.__cause__):
        return Symptom(failure.status, str(failure), kind="overrun" if failure.status == "crash" else None)
    in_backward = any("backward" in frame.name for frame in traceback.extract_tb(error.__traceback__))
    while cause := getattr(error, "inner_exception", error.__cause__):
        error = cause
    function = [frame.name for frame in traceback.extract_tb(error.__traceback__)][-1:]
    return Symptom("error", str(failure), raised_by=(type(error).__name__, *function), raised_in_backward=in_backward)  # type: ignore[arg-type]
