"""Time a base run and a head run against each other, in alternating rounds."""

import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Iterable

from compilewatch.contract.devices import DEVICES
from compilewatch.contract.experiments import Round, RoundRequest, RoundSide
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.metrics import METRICS
from compilewatch.contract.pooling import pool_processes
from compilewatch.contract.records import Result
from compilewatch.contract.stages import WATCH, Stage
from compilewatch.execution.run import Run
from compilewatch.execution.running_stage import RunningStage
from compilewatch.experiments.stopping import NeedsMoreRounds
from compilewatch.report.progress import Progress
from compilewatch.store.preview import Preview
from compilewatch.store.schema import thresholds
from compilewatch.store.select import Row, select

_MAX_COLD_COMPILES = thresholds()["max_cold_compiles"]
# A program is run once on each side first. It is timed if that went well, and gave a time that both sides have.
_PROGRAMS_TO_TIME = """
    select case_id from raw.program
    inner join raw.results using (run_id, case_id)
    where run_id in ($base, $head) and stage = 'watch' and is_complete and status in ('pass', 'inconclusive')
    group by case_id
    having count(*) = 2 and (count(run_s) = 2 or count(step_ms) filter (run_s is null) = 1)
    order by case_id
"""


class RunPair:
    """A base run and a head run, and the timing rounds that they have done so far."""

    def __init__(self, base: Run, head: Run, preview: Preview, progress: Progress) -> None:
        self.runs, self.plan, self.progress = (base, head), head.plan, progress
        self._base, self._head, self._preview = base, head, preview
        self._outcomes: dict[tuple[Run, str], list[Outcome]] = defaultdict(list)  # by run and case id
        self._warm_rounds: Counter[str] = Counter()  # by case id
        self._cold_rounds: Counter[str] = Counter()
        self._seconds: dict[str, float] = defaultdict(float)
        self._failed: set[str] = set()
        # On a GPU, two processes at once would have to share its memory.
        self._concurrent = DEVICES[self.plan.device].gpu is None and self.plan.config.jobs != 1

    def changes(self, view: str = "comparisons") -> list[Row]:
        """Return the head's rows of a view, computed from what both runs have recorded so far."""
        database = self._preview.of(self._base.id, self._head.id)
        return select(database, f"from {view} where run_id = $run", self._head.id)

    def cases_to_time(self, stage: Stage) -> list[str]:
        """Return the ids of the cases that still need timing, and that both runs can time."""
        if stage == WATCH:
            database = self._preview.of(self._base.id, self._head.id)
            found = database.execute(_PROGRAMS_TO_TIME, {"base": self._base.id, "head": self._head.id}).fetchall()
            return [case_id for (case_id,) in found if case_id not in self._failed]

        def can_time(run: Run, case_id: str) -> bool:
            outcome = run.journal.outcomes.get((stage, case_id))
            return outcome.status == "pass" if outcome else run.journal.skipped_result(stage, case_id) is None

        pending = [each for each in self._head.journal.pending(stage) if each not in self._failed]
        return [each for each in pending if all(can_time(run, each) for run in self.runs)]

    def leave_untimed(self, case_ids: Iterable[str]) -> None:
        self._failed.update(case_ids)

    def time_in_rounds(self, stage: Stage, needs_more_rounds: NeedsMoreRounds, deadline: float) -> None:
        """Run rounds until no case needs another, then store each case's pooled result in both runs."""
        case_ids, total = self.cases_to_time(stage), len(self.plan.stages[stage])
        for run in self.runs if stage != WATCH else ():
            run.progress.stage(stage, total, total)
        with contextlib.ExitStack() as running:
            stages: list[RunningStage] = []
            while requests := self._next_requests(stage, case_ids, needs_more_rounds, deadline):
                number = max(self._counter_for(each)[each.case_id] for each in requests) + 1
                settings, count = self.plan.config.compare, len({each.case_id for each in requests})
                limit = "" if settings.precision else f" of at most {max(settings.min_rounds, settings.max_rounds)}"
                self.progress.say(f"  round {number}{limit}: {count} to measure")
                if not stages or settings.precision:
                    # Processes that are forked from one parent share its memory layout, and so err in the same way.
                    running.close()
                    stages = [running.enter_context(run.stage_for_rounds(stage, case_ids)) for run in self.runs]
                for request in requests:
                    if request.case_id not in self._failed:
                        self._run_round(stage, request, stages)
        for run in self.runs:
            run.record([self._pooled_result(run, stage, each) for each in case_ids if self._outcomes[run, each]])

    def _pooled_result(self, run: Run, stage: Stage, case_id: str) -> Result:
        outcome = pool_processes(self._outcomes[run, case_id], self.plan.config.timing)
        return Result(stage=stage, case_id=case_id, outcome=outcome, seconds=self._seconds[case_id] / 2)

    def _counter_for(self, request: RoundRequest) -> Counter[str]:
        return self._cold_rounds if request.kind == "cold" else self._warm_rounds

    def _next_requests(
        self, stage: Stage, case_ids: list[str], needs_more_rounds: NeedsMoreRounds, deadline: float
    ) -> list[RoundRequest]:
        settings = self.plan.config.compare
        active = [each for each in case_ids if each not in self._failed]
        if too_few := [each for each in active if self._warm_rounds[each] < settings.min_rounds]:
            return [RoundRequest(case_id=each, kind="times" if self._warm_rounds[each] else "all") for each in too_few]
        wanted: dict[str, set[str | None]] = {each: set() for each in active if self._seconds[each] < settings.budget}
        only_limited_by_budget = set()
        for row in self.changes("staging.paired_changes") if time.monotonic() < deadline else []:
            if row["stage"] == stage and row["case_id"] in wanted and needs_more_rounds(row):
                wanted[row["case_id"]].add(METRICS[row["metric"]].round_kind)
                if row["wanted_margin"] is not None:
                    only_limited_by_budget.add(row["case_id"])
        requests = []
        for case_id, kinds in wanted.items():
            has_rounds_left = case_id in only_limited_by_budget or self._warm_rounds[case_id] < settings.max_rounds
            if kinds - {"cold"} and has_rounds_left:
                requests.append(RoundRequest(case_id=case_id, kind="all" if "all" in kinds else "times"))
            if "cold" in kinds and self._cold_rounds[case_id] < _MAX_COLD_COMPILES:
                requests.append(RoundRequest(case_id=case_id, kind="cold"))
        return requests

    def _run_round(self, stage: Stage, request: RoundRequest, stages: list[RunningStage]) -> None:
        case_id, is_cold, rounds = request.case_id, request.kind == "cold", self._counter_for(request)
        direction = 1 if rounds[case_id] % 2 == 0 else -1  # the base and the head take turns at going first
        results = _measure(stages[::direction], request, self._concurrent and not is_cold)[::direction]
        if self._concurrent and any(result.outcome.status == "oom" for result in results):
            self._concurrent = False  # the round is requested again, one side at a time
            return
        self._seconds[case_id] += (seconds := sum(result.seconds or 0 for result in results))
        if any(result.outcome.status != "pass" for result in results):
            self._failed.add(case_id)
            for run, result in zip(self.runs, results, strict=True):
                if result.outcome.status != "pass" and stage == WATCH:  # it has its status from its first run
                    run.progress.say(f"  a timing round ended with {result.outcome.status}: {result.outcome.detail}")
                run.record([result] if result.outcome.status != "pass" else [])
            return
        rounds[case_id] += 1
        base, head = (_round_side(result.outcome) for result in results)
        number = self._warm_rounds[case_id] + self._cold_rounds[case_id]
        self._head.journal.append(
            Round(stage=stage, case_id=case_id, number=number, base=base, head=head, seconds=seconds)
        )
        if not is_cold:
            for run, result in zip(self.runs, results, strict=True):
                self._outcomes[run, case_id].append(result.outcome)


def _measure(stages: list[RunningStage], request: RoundRequest, concurrent: bool) -> list[Result]:
    """Have each stage time the case once.

    Concurrent processes take turns on the device every few milliseconds, so even a short slow period affects both.
    """
    if not concurrent:
        return [result for stage in stages for result in _measure([stage], request, True)]
    for stage in stages:
        stage.request_round(request)
    return [stage.wait_for_round() for stage in stages]


def _round_side(outcome: Outcome) -> RoundSide:
    values = {f"{outcome.compilation.cache}_compile_s": outcome.compilation.seconds} if outcome.compilation else {}
    for metric in METRICS.values():
        if metric.column and metric.round_kind:
            measurement, field = metric.column.split(".")
            values[metric.name] = getattr(getattr(outcome, measurement), field, None)
    measures = {name: value for name, value in values.items() if value is not None}
    if outcome.performance is None:
        return RoundSide(measures=measures)
    [samples] = outcome.performance.processes
    compiled_ms, disturbed = samples.compiled_ms + samples.unpaired_ms, samples.disturbed is not None
    return RoundSide(eager_ms=samples.eager_ms, compiled_ms=compiled_ms, disturbed=disturbed, measures=measures)
