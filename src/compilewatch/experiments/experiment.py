"""The runs of one experiment: a base, and the heads that are compared with it."""

from functools import cached_property

from compilewatch.contract.experiments import ExperimentKind, ExperimentRole
from compilewatch.contract.home import Home
from compilewatch.contract.plan import Plan
from compilewatch.execution.run import Run
from compilewatch.experiments.pair import RunPair
from compilewatch.experiments.sides import Side, with_common_runner
from compilewatch.planning.derived import with_settings, without_diagnosis
from compilewatch.report.progress import Progress
from compilewatch.store.preview import Preview


class Experiment:
    """A base run and a head run of one plan. Creating it checks the request, before anything is stored."""

    def __init__(
        self,
        home: Home,
        plan: Plan,
        sides: tuple[Side, Side],
        progress: Progress,
        kind: ExperimentKind = "compare",
        parent_run: str | None = None,
    ) -> None:
        self.home, self.progress, self.kind, self._parent_run = home, progress, kind, parent_run
        self.plan = with_common_runner(without_diagnosis(plan), list(sides))
        self.is_gate = False  # whether a program that is already worse need not be timed
        self.times_programs = True
        same_label = sides[0].label == sides[1].label
        self.base = self.new_run(sides[0], self.plan, None, "base" if same_label else None)
        self.id = self.base.id
        self.plan = with_settings(self.plan, runner=self.base.journal.runner)  # `auto` is decided once
        self.head = self.new_run(sides[1], self.plan, self.id, "head" if same_label else None)

    def new_run(self, side: Side, plan: Plan, base_run: str | None, progress_prefix: str | None = None) -> Run:
        """Return a run of this experiment in the environment of `side`."""
        place = {"base_run": base_run, "parent_run": self._parent_run}
        role = ExperimentRole(kind=self.kind, label=side.label, is_eager=side.is_eager, **place)
        return Run.new(self.home, side.apply_to(plan), self.progress.with_prefix(progress_prefix or side.label), role)

    def pair_with(self, head: Run) -> RunPair:
        return RunPair(self.base, head, self._preview, self.progress)

    @cached_property
    def _preview(self) -> Preview:
        return Preview(self.home)
