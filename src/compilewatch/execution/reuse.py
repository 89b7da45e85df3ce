"""Decide what an incremental run may take from earlier runs. See docs/operations.md.

If nothing has changed, coverage, accuracy and the cold compile are reused after a short check, and the timing is short.
A new environment always gets the full checks, because a new torch can break guards or side effects without changing the
generated code. Its timing is still short if that code and the hardware are the same.
"""

import math
import shutil
import statistics
from pathlib import Path

from compilewatch.contract.measurements import EarlierTiming, Performance
from compilewatch.contract.records import Result
from compilewatch.contract.stages import ACCURACY, PERFORMANCE, Stage
from compilewatch.execution.kept_cases import KeptCase, KeptCases
from compilewatch.execution.run_journal import RunJournal
from compilewatch.runners.cache import cache_folder, short_hash, stage_code_folder

_REUSED_STAGES = ("coverage", ACCURACY)
_KNOWN_STAGES = ("load", *_REUSED_STAGES, PERFORMANCE)


class Reuse:
    """Follows a run's results. It keeps the cases that pass, and offers what earlier runs have kept."""

    def __init__(self, journal: RunJournal, scratch: Path) -> None:
        self._journal, self._plan, self._scratch = journal, journal.plan, scratch
        # Workers have no home of their own, so the project is known by where its models are.
        folder = short_hash(self._plan.import_paths, self._plan.config.track, self._plan.device)
        self._kept_cases = KeptCases(cache_folder("cases", folder))
        self._stage_code = stage_code_folder().name
        # Other stages, such as tune, need a compile of their own run.
        in_others = {each for stage, ids in self._plan.stages.items() if stage not in _KNOWN_STAGES for each in ids}
        timed = [each for each in self._plan.stages.get(PERFORMANCE, []) if each not in in_others]
        self._results: dict[str, dict[Stage, Result]] = {each: {} for each in timed}  # until the case has been timed
        self._kept: dict[str, KeptCase] = {}

    def restore_unchanged(self) -> list[str]:
        """Return the cases whose source, inputs and environment are as before, with their compiled code put back."""
        unchanged = []
        for case_id, results in self._results.items():
            if results.keys() == {"load"} and (kept := self._look_up(case_id)):
                is_same = kept.results_key == self._results_key(case_id)
                if is_same and self._kept_cases.restore_files(case_id, self._scratch / case_id):
                    unchanged.append(case_id)
        return unchanged

    def discard_restored(self, case_ids: list[str]) -> None:
        """Remove the compiled code of those cases that did not pass their recheck. They must compile from nothing."""
        for case_id in case_ids:
            if (ACCURACY, case_id) not in self._journal.outcomes:
                shutil.rmtree(self._scratch / case_id, ignore_errors=True)

    def reused_results(self, case_id: str) -> list[Result]:
        """Return the earlier results that stand for this run's, now that the case has passed its recheck."""
        kept = self._kept[case_id]
        marks = {"reused_from": kept.checked_run, "seconds": None, "log": None}
        return [result.model_copy(update=marks) for result in kept.results]

    def earlier_timings(self, case_ids: list[str], *, is_recheck: bool) -> dict[str, EarlierTiming]:
        """Return the last full timing of those cases that have the same code and hardware as they had then."""
        return {
            each: kept.timing
            for each in case_ids
            if (kept := self._kept.get(each)) and kept.timing
            if is_recheck or (kept.timing_key and kept.timing_key == self._timing_key(each))
        }

    def note(self, result: Result) -> None:
        """Take note of a result that was stored. Once a case has passed all its stages, keep it for later runs."""
        if result.case_id not in self._results or result.outcome.status != "pass":
            return
        case_id, results = result.case_id, self._results[result.case_id]
        results[result.stage] = result
        if performance := result.outcome.performance:
            planned = {stage for stage in _KNOWN_STAGES if case_id in self._plan.stages.get(stage, [])}
            if results.keys() == planned:  # a resumed run has not seen its earlier results
                self._keep(case_id, performance)
            del self._results[case_id]

    def _look_up(self, case_id: str) -> KeptCase | None:
        """Return what is kept of the case, unless it is too old or the case has failed since."""
        kept, passing = self._kept_cases.read(case_id), self._journal.passing_runs.get(case_id, [])
        if kept is None or kept.checked_run not in passing or (kept.timing and kept.timing.run_id not in passing):
            return None
        self._kept[case_id] = kept
        return kept

    def _keep(self, case_id: str, performance: Performance) -> None:
        results, run_id = self._results[case_id], self._journal.run_id
        is_reused = results[ACCURACY].reused_from is not None
        kept = KeptCase(
            checked_run=results[ACCURACY].reused_from or run_id,
            results=[results[stage] for stage in _REUSED_STAGES if stage in results],
            results_key=self._results_key(case_id),
            timing=self._kept[case_id].timing if performance.agrees_with else _summarize(performance, run_id),
            timing_key=self._timing_key(case_id),
        )
        self._kept_cases.write(case_id, kept, None if is_reused else self._scratch / case_id)

    def _results_key(self, case_id: str) -> str:
        plan, environment = self._plan, self._journal.environment
        stages = [stage for stage in _REUSED_STAGES if case_id in plan.stages.get(stage, [])]
        limits = plan.config.memory_limit_gb
        return short_hash(self._case_key(case_id), environment, stages, plan.config.timing, limits, self._stage_code)

    def _timing_key(self, case_id: str) -> str | None:
        checked, environment = self._results[case_id].get(ACCURACY), self._journal.environment
        code = checked and checked.outcome.compilation and checked.outcome.compilation.fingerprint
        if not (code and environment):
            return None
        hardware = environment.model_dump(include={"cpu", "gpu", "threads", "allocator"})
        return short_hash(self._case_key(case_id), code, hardware, self._journal.runner)

    def _case_key(self, case_id: str) -> str:
        """Hash the case's settings, its source and its inputs' shapes."""
        return short_hash(self._plan.cases[case_id], self._results[case_id]["load"].outcome.load)


def _summarize(performance: Performance, run_id: str) -> EarlierTiming | None:
    if performance.warning:
        return None
    processes = [each for each in performance.processes if not each.disturbed]
    return EarlierTiming(
        run_id=run_id,
        speedup=math.exp(statistics.mean(each.log_speedup for each in processes)),
        compiled_ms=statistics.median(statistics.median(each.compiled_ms) for each in processes),
    )
