"""The state of one bisection: its versions, the verdicts so far, and which version to try next."""

import math
from dataclasses import replace

from compilewatch.contract.experiments import BisectResult, BisectStep
from compilewatch.contract.home import Home
from compilewatch.contract.metrics import METRICS
from compilewatch.contract.plan import Plan
from compilewatch.contract.stages import TIMED_STAGES
from compilewatch.execution.run import Run
from compilewatch.experiments import earlier_runs
from compilewatch.experiments.experiment import Experiment
from compilewatch.experiments.explanation import explain, step_times
from compilewatch.experiments.pair import RunPair
from compilewatch.experiments.sides import Side
from compilewatch.experiments.stopping import is_undecided
from compilewatch.experiments.target import BisectTarget, choose_target, is_timed, metrics_for
from compilewatch.planning.derived import only_cases, with_settings
from compilewatch.report.progress import Progress
from compilewatch.report.wording import change_words, conclusion_words, label
from compilewatch.store.publish import publish
from compilewatch.store.select import Row


class Bisection:
    """A search over `sides`, which are in order from the good end to the bad. A side's rank is its index there.

    `regression` is the row of the view `regressions` that is being explained, if there is one.
    """

    target: BisectTarget  # set by `choose_target`

    def __init__(
        self,
        home: Home,
        plan: Plan,
        sides: list[Side],
        metric: str | None,
        progress: Progress,
        regression: Row | None = None,
    ) -> None:
        self._home, self._sides, self._progress, self._regression = home, sides, progress, regression or {}
        self._metric_flag, self._metrics = metric, metrics_for(metric)
        self._steps: dict[int, BisectStep] = {}  # by rank
        self._trusts_earlier_runs = True
        self._unmeasurable: set[int] = set()  # the ranks of reused verdicts whose version no longer runs
        self._undecided: list[Row] = []  # between the ends, among the metrics that were asked for
        self._step_ms: dict[int, float] = {}  # by rank: the compiled step's time, on the good end's scale
        plan = with_settings(plan, timing=plan.config.timing.model_copy(update={"keep_code": True}))
        self.ends = Experiment(home, plan, (sides[0], sides[-1]), progress, "bisect", self._regression.get("run_id"))

    def needs_timing(self, ends: RunPair) -> bool:
        """Return whether the ends must be timed. They need not be if a status or a count is already worse."""
        found = self.find_target(ends.changes())
        return any(map(is_timed, self._metrics)) and not (found and found.row["verdict"] == "worse")

    @property
    def is_only_for_exact_metrics(self) -> bool:
        return all(METRICS[name].kind == "exact" for name in self._metrics)

    def ends_need_more_rounds(self, row: Row) -> bool:
        return row["metric"] in self._metrics and is_undecided(row, self.ends.plan.config.compare.resolution)

    def find_target(self, changes: list[Row]) -> BisectTarget | None:
        return choose_target(changes, self._metrics)

    def choose_target(self, changes: list[Row]) -> bool:
        """Choose what to bisect from the changes between the ends. Return False if there is none."""
        if (found := self.find_target(changes)) is None:
            self._undecided = [r for r in changes if r["metric"] in self._metrics and r["conclusion"] == "undecided"]
            return False
        self.target = found
        self._note_step_time(len(self._sides) - 1, changes)
        self.record(BisectStep(version=self._sides[0].label, rank=0, verdict="good", measured_run=self.ends.id))
        self.record(found.judge(self._sides[-1].label, len(self._sides) - 1, self.ends.head.id, found.row))
        publish(self._home)  # `earlier_verdict` looks in the database for runs like the good end
        return True

    def next_rank(self) -> int | None:
        """Return the untried rank nearest the middle of the remaining range, or None if there is none."""
        middle = sum(self._boundary()) / 2
        return min(self._untried(), key=lambda rank: abs(rank - middle), default=None)

    @property
    def fraction_done(self) -> float:
        return 1 - math.log(len(self._untried()) + 1) / math.log(len(self._sides))

    def earlier_verdict(self, rank: int) -> BisectStep | None:
        """Return the verdict on a version if an earlier run already decides it."""
        side = self._sides[rank]
        if self._trusts_earlier_runs and (
            row := earlier_runs.comparison_for(self._home, side, self.target, self.ends.id)
        ):
            step = self.target.judge(side.label, rank, row["run_id"], row)
            if step.verdict != "skipped":
                return step.model_copy(update={"reused": True})
        return None

    def new_run(self, rank: int) -> Run:
        """Return a run of the target's case in one version, without the timed stages unless it needs them."""
        without = () if is_timed(self.target.metric) else TIMED_STAGES
        plan = only_cases(self.ends.head.journal.planning_emitted(self.ends.plan), {self.target.case_id}, without)
        side = self._sides[rank]
        side = replace(side, environment=side.environment or earlier_runs.environment_for(self._home, side, plan))
        return self.ends.new_run(side, plan, self.ends.id)

    def judge(self, rank: int, run_id: str, changes: list[Row]) -> BisectStep:
        """Return the verdict on a version, from the changes between the good end and its run."""
        self._note_step_time(rank, changes)
        rows = [row for row in changes if row["case_id"] == self.target.case_id]
        for row in rows:
            if row["metric"] == self.target.metric:
                return self.target.judge(self._sides[rank].label, rank, run_id, row)
        failed = [row for row in rows if row["head_status"] not in (None, "pass")]
        cause = ", ".join(f"{row['stage']} ended with {row['head_status']}" for row in failed)
        return self.skipped(rank, f"it cannot run the model: {cause or 'nothing was measured'}", run_id)

    def skipped(self, rank: int, reason: str, run_id: str | None = None) -> BisectStep:
        version = self._sides[rank].label
        return BisectStep(version=version, rank=rank, verdict="skipped", measured_run=run_id, detail=reason)

    def boundary_to_confirm(self) -> list[BisectStep]:
        """Return the last good and first bad steps, if they come from earlier runs. The answer rests on these two."""
        steps = [self._steps[rank] for rank in self._boundary()]
        return [step for step in steps if step.reused and step.rank not in self._unmeasurable]

    def record_again(self, step: BisectStep) -> None:
        """Record a new measurement of a version whose verdict came from an earlier run.

        If the two disagree, something unrecorded has changed, such as a data file. Then no earlier run holds.
        """
        if step.verdict == "skipped":
            self._unmeasurable.add(step.rank)
            return
        if step.verdict != self._steps[step.rank].verdict:
            self._trusts_earlier_runs = False
            self._steps = {rank: each for rank, each in self._steps.items() if not each.reused}
        self.record(step)

    def record(self, step: BisectStep) -> None:
        self._steps[step.rank] = step
        self.ends.base.journal.append(step)
        self._progress.say(f"{step.version} is {step.verdict}" + (f": {step.detail}" if step.detail else ""))

    def record_result(self) -> None:
        good, bad = self._sides[0].label, self._sides[-1].label
        result = BisectResult(good=good, bad=bad, finding=self._regression.get("finding"))
        what = f"no {' or '.join(self._metrics)}" if self._metric_flag else "nothing that was measured"
        nothing = {"detail": f"There is nothing to bisect: {what} differs between {good} and {bad}."}
        if self._undecided:
            row = max(self._undecided, key=lambda row: abs(math.log1p(row["change"])))
            nothing["detail"] = (
                f"Nothing was bisected, because no difference between {good} and {bad} was established. "
                f"{label(row)}: {change_words(row)}, {conclusion_words(row)}."
            )
        self.ends.base.journal.append(result.model_copy(update=self._answer() if self._steps else nothing))
        if self._steps and self.target.needs_profiles:
            runs = [self._steps[rank].measured_run or "" for rank in self._boundary()]
            step_ms = [self._step_ms.get(rank) for rank in self._boundary()]
            self.ends.base.journal.append(explain(self._home, self.target.case_id, runs, step_ms))

    def _note_step_time(self, rank: int, changes: list[Row]) -> None:
        base, head = step_times(changes, self.target.case_id)
        if base and head:
            self._step_ms[rank] = self._step_ms.setdefault(0, base) * head / base

    def _answer(self) -> Row:
        low, high = self._boundary()
        runs = [self._steps[rank].measured_run for rank in (low, high)]
        labels = [self._sides[rank].label for rank in (low, high)]
        causes = [self._steps[rank].detail if rank in self._steps else "time ran out" for rank in range(low + 1, high)]
        causes += [
            f"The verdict on {self._sides[rank].label} is that of an earlier run, and could not be measured again."
            for rank in (low, high)
            if self._steps[rank].reused
        ]
        return {
            "case_id": self.target.case_id,
            "metric": self.target.metric,
            "last_good": labels[0],
            "first_bad": labels[1],
            "untested": [side.label for side in self._sides[low + 1 : high]],
            "last_good_run": runs[0],
            "first_bad_run": runs[1],
            "code_diff": earlier_runs.code_diff(self._home, runs, labels, self.target.case_id),
            "detail": "\n".join(dict.fromkeys(filter(None, causes))) or None,
        }

    def _untried(self) -> list[int]:
        low, high = self._boundary()
        return [rank for rank in range(low + 1, high) if rank not in self._steps]

    def _boundary(self) -> tuple[int, int]:
        """Return the ranks of the last good and the first bad version so far."""
        high = min(rank for rank, step in self._steps.items() if step.verdict == "bad")
        return max(rank for rank, step in self._steps.items() if step.verdict == "good" and rank < high), high
