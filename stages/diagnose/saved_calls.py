"""The first steps for a call that `watch` saved: find out whether its fault needs the calls before it."""

import contextlib
import linecache
from functools import partial
from typing import Any

from compilewatch.contract.case import Case
from compilewatch.contract.diagnosis import Diagnosis, Failure
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.internals.switches import Switch, guarding_options
from compilewatch.engine.saved_facts import SavedFacts
from compilewatch.engine.search.change import Change
from compilewatch.engine.search.model_trials import ModelTrials
from compilewatch.engine.search.stale_state import StaleState
from compilewatch.engine.search.trials import BudgetSpent, Search, Trials
from compilewatch.stages.diagnose.diagnosis import Diagnoser
from compilewatch.stages.shared.interim import report_interim
from compilewatch.stages.sources import model_of
from compilewatch.stages.sources.user_files import script_for

_MOST_NAMES = 3


def diagnose_saved_call(case: Case, job: Job, failure: Failure, trials: Trials, facts: SavedFacts) -> Search[Outcome]:
    facts.use_saved_texts()
    if not failure.is_reproduced:
        return _not_reproduced(failure, facts)
    if facts.changes:
        report_interim(job, case, "trying the call without the program's earlier calls")
        source = case.source.model_copy(update={"attribute": "build_without_earlier_calls"})
        alone = case.model_copy(update={"source": source})
        with contextlib.suppress(BudgetSpent), trials.using_at_most(0.6):
            if (yield from ModelTrials(trials, model_of(alone, job.device)).check_again()).status == failure.status:
                case = alone
            elif outcome := (yield from _StaleDiagnoser(case, job, failure, trials, facts).run()):
                return outcome
    return (yield from Diagnoser(case, job, failure, trials).run())


def _not_reproduced(failure: Failure, facts: SavedFacts) -> Outcome:
    """The line is that of the compiled function, since nothing narrower is known."""
    found = _place([(facts.file, facts.line)])
    detail = (
        f"the program's {failure.status} stands, but the saved call does not show it. It needs something that was not "
        "saved, such as the calls in between or the other ranks"
    )
    # Only the program can prove this: the saved call has other cache keys.
    if facts.cache and failure.passes_alone:
        detail = (
            f"a fresh compile of the call is right, and the program took its code from the cache in {facts.cache}, so "
            "that cache may be stale. Empty it or use the lines below, and watch again. If the fault stays, it needs "
            "something that was not saved"
        )
        tag = 'torch.compiler.config.cache_key_tag = "2"  # any new text makes the compiler ignore what it has cached'
        workaround = f"# Before the first compile:\nimport torch\n{tag}"
        found |= {"culprit": "stale cache, probably", "workaround": workaround, "workaround_kind": "option"}
    return Outcome(status="inconclusive", detail=detail, diagnosis=Diagnosis(failure=failure.status, **found))


def _place(places: list[tuple[Any, Any]]) -> dict[str, Any]:
    lines = [
        {"file": file, "line": line, "source": linecache.getline(file, line).strip() or None}
        for file, line in places
        if file and line
    ]
    return {**lines[0], "lines": lines} if lines else {}


class _StaleDiagnoser:
    """For a fault that needs an earlier call."""

    def __init__(self, case: Case, job: Job, failure: Failure, trials: Trials, facts: SavedFacts) -> None:
        self._case, self._job, self._failure, self._trials, self._facts = case, job, failure, trials, facts
        self._model = ModelTrials(trials, model_of(case, job.device))
        self._state = StaleState(self._model, facts)
        self._found = _place([(facts.file, facts.line)])

    def run(self) -> Search[Outcome | None]:
        """Return None if the earlier call only makes the compiler write other code, as another shape does."""
        first = yield from self._model.check_afresh(partial(script_for, self._case, self._job))
        if first.status != self._failure.status:
            return None
        report_interim(self._job, self._case, "it needs an earlier call; finding the state that changed")
        with contextlib.suppress(BudgetSpent), self._trials.using_at_most(0.6):
            yield from self._state.narrow()
        if (yield from self._state.is_noticed()):
            return None
        with contextlib.suppress(BudgetSpent):
            report_interim(self._job, self._case, f"{self._names} changed; finding its line", self._outcome())
            self._found |= _place((yield from self._state.reading_lines()))
            report_interim(self._job, self._case, "finding a workaround", self._outcome())
            yield from self._work_around()
        return self._outcome()

    @property
    def _names(self) -> str:
        paths = self._state.paths
        more = f" and {len(paths) - _MOST_NAMES} more" if len(paths) > _MOST_NAMES else ""
        return ", ".join(paths[:_MOST_NAMES]) + more

    def _work_around(self) -> Search[None]:
        for switch in [*(Switch("option", each) for each in self._facts.undoing), *guarding_options()]:
            if (yield from self._model.cures(change := Change((switch,)))):
                path = self._job.artifacts / f"{self._case.id}-workaround.py"
                change.write_model_file(self._model.script, path, self._case.label)
                advice = "\n# Remove the line that sets it otherwise." if switch.name in self._facts.undoing else ""
                self._found["workaround"] = change.to_paste({}) + advice
                self._found |= {"workaround_kind": "option", "workaround_file": self._job.stored_path(path)}
                return
        # The call has passed without the earlier ones, which is what this brings about.
        self._found["workaround"] = f"# After each change of {self._names}:\ntorch.compiler.reset()"
        self._found["workaround_kind"] = "line"

    def _outcome(self) -> Outcome:
        found = self._found | {"culprit": f"stale guard on {self._names}", "trials": self._trials.count}
        diagnosis = Diagnosis(failure=self._failure.status, **found)
        detail = f"{self._names} changed after the function was compiled, and the compiled code did not notice"
        status = "pass" if diagnosis.line and diagnosis.workaround else "inconclusive"
        return Outcome(status=status, detail=detail, diagnosis=diagnosis)
