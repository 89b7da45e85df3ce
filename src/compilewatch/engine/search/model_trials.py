"""Trials on the whole model, with a change or without. A change is always tried in the model file that a user gets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from compilewatch.engine.checking.model_check import CheckSetup, check_random_inputs
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.internals import dynamo
from compilewatch.engine.internals.switches import without_cached_graphs
from compilewatch.engine.measuring.coverage import measure_coverage
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.scripts.model_script import ModelScript
from compilewatch.engine.search.change import Change
from compilewatch.engine.search.eager_step import compare_with_saved_step, save_eager_step
from compilewatch.engine.search.trials import Search, Trials
from compilewatch.engine.subjects.model import Model

_CALLS_TO_SETTLE = 3  # the second call may make a value dynamic, and the third one that depends on it


class ModelTrials:
    """Call `check_afresh` first. It learns the model's inputs and files, which `script` then has."""

    script: ModelScript

    def __init__(self, trials: Trials, model: Model) -> None:
        self.trials, self.model = trials, model
        self._verdicts: dict[Change, Verdict] = {}
        self._eager_step = trials.new_folder() / "eager-step.pt"  # of the unchanged model

    def check_afresh(self, new_script: Callable[[CheckSetup], ModelScript]) -> Search[Verdict]:
        """Check the unchanged model, without the graphs that an earlier check left in the cache."""
        folder = self.trials.new_folder()

        def check() -> Verdict:
            with without_cached_graphs("diagnose"):
                return _check(self.model, folder)

        verdict = yield from self.trials.run("the model, compiled afresh", check)
        if CheckSetup.was_saved(folder):
            self.script = new_script(CheckSetup.load(folder))
        return verdict

    def check_again(self) -> Search[Verdict]:
        return self.trials.run("the model again", self.unchanged_check())

    def unchanged_check(self) -> Callable[[], Verdict]:
        """Return a function for a child process to call."""
        return partial(_check, self.model, self.trials.new_folder())

    def cures(self, change: Change) -> Search[bool]:
        """Return whether the model still computes the same with this change, and now passes the accuracy check."""
        return (yield from self.check(change)).passed

    def check(self, change: Change) -> Search[Verdict]:
        """Check the changed model, on its own inputs and on random ones."""
        if change not in self._verdicts:
            if change.parts and not self._eager_step.exists():
                yield from self.trials.run("the model in eager", partial(save_eager_step, self.model, self._eager_step))
            eager_step = self._eager_step if change.parts else None  # a switch of the compiler cannot affect eager
            verify = partial(_verify, self.changed(change), self.trials.new_folder(), eager_step)
            self._verdicts[change] = yield from self.trials.run(f"the model {change}", verify)
        return self._verdicts[change]

    def compiled_share(self, change: Change) -> Search[float]:
        """Return the share of the model's operators that Dynamo still captures."""
        measure = partial(_compiled_share, self.changed(change), self.trials.new_folder())
        share = yield from self.trials.run(f"coverage {change}", measure)
        return 0 if isinstance(share, Verdict) else share

    def keeps_recompiling(self, change: Change) -> Search[bool]:
        """Return whether every call compiles again, in which case Dynamo soon gives up and runs the code eagerly."""
        count = partial(_keeps_recompiling, self.changed(change), self.trials.new_folder())
        return (yield from self.trials.run(f"recompiles {change}", count)) is True

    def with_graph_breaks(self) -> "ModelTrials":
        """Return trials in which a part of the model can run eagerly. For most variants, that is these."""
        relaxed = self.model.with_variant(fullgraph=False, ahead_of_time=False)
        if relaxed == self.model:
            return self
        other = ModelTrials(self.trials, relaxed)
        other.script = self.script
        return other

    def changed(self, change: Change) -> Model:
        changed = change.write_model_file(self.script, self.trials.new_folder() / "changed.py")
        return replace(changed, variant=change.apply_to(self.model.variant), mode=self.model.mode)


def _check(model: Model, folder: Path) -> Verdict:
    """Each trial needs a new folder, or AOTInductor would load an earlier one's package."""
    return check_workload(model, model.compiler(folder))


def _verify(model: Model, folder: Path, eager_step: Path | None) -> Verdict:
    if eager_step and (verdict := compare_with_saved_step(model, eager_step)).status == "mismatch":
        return Verdict("inconclusive", f"the change alters what the model computes: {verdict.detail}")
    if (verdict := _check(model, folder)).doubt == "nothing_captured":
        return Verdict("pass")  # the change leaves all of the model to eager, which `compiled_share` shows
    if not verdict.passed:
        return verdict
    try:
        verdict = check_random_inputs(model, model.compiler(folder))
    except Aborted as failure:
        verdict = Verdict(failure.status, str(failure))
    return verdict if verdict.passed else verdict.with_prefix("with random inputs")


def _compiled_share(model: Model, folder: Path) -> float:
    coverage, _ = measure_coverage(model, folder)
    return float(coverage["captured_ops"] / max(1, coverage["total_ops"]))


def _keeps_recompiling(model: Model, folder: Path) -> bool:
    workload = model.new_workload(model.compiler(folder))
    with phase("running the model", "error"):
        for _ in range(_CALLS_TO_SETTLE):
            workload.step()
        with dynamo.record_events() as events:
            workload.step()
    return bool(events.recompiles)
