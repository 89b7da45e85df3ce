"""Confirm or refute suspects: slowdowns that one run has seen, and that are not yet certain enough to report."""

import math
from collections.abc import Iterator

from compilewatch.contract.config import Config
from compilewatch.contract.experiments import Confirmation
from compilewatch.contract.home import Home
from compilewatch.contract.stages import STAGES, TIMED_STAGES, with_needed_stages
from compilewatch.execution.run_journal import RunJournal
from compilewatch.experiments.experiment import Experiment
from compilewatch.experiments.sides import plan_again, side_of_run
from compilewatch.experiments.stopping import is_undecided
from compilewatch.planning.derived import only_cases
from compilewatch.report.progress import Progress
from compilewatch.store import published
from compilewatch.store.database import reading
from compilewatch.store.select import Row, select

# A metric that was refuted this often in its last ten runs is not measured again. Its history alone then decides.
_MAX_REFUTATIONS = 3
# The run's timing suspects, the largest first, each with the last run in which its metric was not in doubt.
_SUSPECTS = f"""
    with wanted as (
        from suspicions
        where run_id = $run and confirmation is distinct from 'refuted' and list_contains($timed, stage)
    ),
    earlier as (
        select
            series_id, history.run_id, runs.ordered_at, doubts.confirmation,
            doubts.run_id is null or doubts.confirmation = 'refuted' as is_good
        from history
        inner join runs using (run_id)
        semi join wanted using (series_id)
        left join suspicions as doubts using (series_id, run_id)
        where runs.ordered_at < (select ordered_at from runs where run_id = $run)
        qualify row_number() over (partition by series_id order by runs.ordered_at desc) <= 10
    ),
    good as (
        select series_id, arg_max(run_id, ordered_at) filter (where is_good) as good_run
        from earlier
        group by series_id
        having good_run is not null and count(*) filter (where confirmation = 'refuted') < {_MAX_REFUTATIONS}
    )
    select
        wanted.case_id, wanted.metric, wanted.change, good.good_run,
        now.source_hash is distinct from before.source_hash as source_changed,
        (
            select sum(seconds) from results
            where run_id = $run and results.case_id = wanted.case_id and stage != 'diagnose'
        ) as seconds
    from wanted
    inner join good using (series_id)
    inner join (from runs where runner != 'import') as runs on good.good_run = runs.run_id
    left join cases as now on now.run_id = $run and now.case_id = wanted.case_id
    left join cases as before on before.run_id = good.good_run and before.case_id = wanted.case_id
    order by abs(ln(1 + wanted.change)) desc, wanted.case_id, wanted.metric
"""

_CONDITIONS = """
    select
        runs.machine, (runs.torch_version, runs.torch_git) as torch,
        cases.source_hash as "model source", compilations.fingerprint as "generated code"
    from runs
    inner join cases using (run_id)
    left join (from compilations where cache = 'cold') as compilations using (run_id, case_id)
    where run_id = $run and case_id = $case
"""
_COST_FACTOR = 3  # confirming a case takes about this many times as long as the case took in the run


def find_suspects(home: Home, run_id: str) -> list[Row]:
    """Return a run's suspects that can be measured again, the largest first."""
    with reading(home) as database:
        rows = select(database, _SUSPECTS, run_id, timed=TIMED_STAGES)
        damaged = published.damaged(database, home)  # a run's plan is only in its journal
    return [row for row in rows if row["good_run"] not in damaged]


class Suspects:
    """The suspects of one run, and the minutes that may be spent on them. A worker is given their `rows`."""

    def __init__(
        self,
        home: Home,
        run_id: str,
        config: Config,
        progress: Progress,
        minutes: float | None = None,
        rows: list[Row] | None = None,
    ) -> None:
        self.home, self.run_id, self.config, self.progress = home, run_id, config, progress
        # A config value of 0 turns confirming off at night. When a user asks for it anyway, there is no limit.
        self.minutes = minutes or config.nightly.confirm_minutes or math.inf
        self.rows = rows or find_suspects(home, run_id)

    def groups(self) -> Iterator["SuspectGroup"]:
        for good_run in dict.fromkeys(row["good_run"] for row in self.rows):
            rows = [row for row in self.rows if row["good_run"] == good_run]
            run, good = RunJournal.of(self.home, self.run_id), RunJournal.of(self.home, good_run)
            yield SuspectGroup(rows, run, good, self.config, self.progress)


class SuspectGroup:
    """The suspects that have the same last good run. Verdicts are appended to the journal of the suspects' own run."""

    def __init__(self, suspects: list[Row], run: RunJournal, good: RunJournal, config: Config, progress: Progress):
        self.suspects, self._run, self._good, self._config, self._progress = suspects, run, good, config, progress

    def choose_what_fits(self, seconds: float) -> bool:
        """Keep the suspects that can be measured within `seconds`, and return whether there are any."""
        if not (self._good.plan.checkout and self._good.plan.checkout.revision):
            reason = "the model's source has changed, and the last good run's was not a clean git revision"
            self.leave_undecided([each for each in self.suspects if each["source_changed"]], reason)
        chosen: set[str] = set()
        for suspect in self.suspects:
            cost = _COST_FACTOR * (suspect["seconds"] or 0)
            if suspect["case_id"] not in chosen and cost < seconds:
                chosen.add(suspect["case_id"])
                seconds -= cost
        too_slow = [each for each in self.suspects if each["case_id"] not in chosen]
        self.leave_undecided(too_slow, "there was no time left for it")
        return bool(self.suspects)

    def new_experiment(self) -> Experiment:
        """Return a comparison of the last good run's environment with this run's, for the suspects' cases."""
        case_ids = {each["case_id"] for each in self.suspects}
        plan = plan_again(self._run, self._config, case_ids, "confirm")
        plan = only_cases(plan, case_ids, without=STAGES.keys() - with_needed_stages(TIMED_STAGES))
        good, bad = (side_of_run(run, self._config, plan.checkout) for run in (self._good, self._run))
        return Experiment(self._run.home, plan, (good, bad), self._progress, "confirm", self._run.run_id)

    def needs_more_rounds(self, row: Row) -> bool:
        """Return True until the slowdown is shown, or one of the suspected size is ruled out."""
        sizes = {(each["case_id"], each["metric"]): abs(each["change"]) for each in self.suspects}
        size = sizes.get((row["case_id"], row["metric"]))
        if size is None or row["verdict"] == "worse" or not row["can_narrow"]:
            return False
        return row["shift"] + row["margin"] >= math.log1p(size) or is_undecided(row, size)

    def record_verdicts(self, experiment: Experiment) -> None:
        self._run.append(*(self._judge(suspect, experiment) for suspect in self.suspects))

    def leave_undecided(self, suspects: list[Row], reason: str) -> None:
        """Record that these suspects could not be measured, and drop them from the group."""
        if suspects:
            self._run.append(*(self._confirmation(suspect, "undecided", reason, {}) for suspect in suspects))
            self.suspects = [each for each in self.suspects if each not in suspects]

    def _judge(self, suspect: Row, experiment: Experiment) -> Confirmation:
        head, case_id = experiment.head.id, suspect["case_id"]
        differences: set[str] = set()  # between each original run and its repeat
        with reading(self._run.home) as database:
            sql = "from comparisons where run_id = $run and case_id = $case and metric = $metric"
            rows = select(database, sql, head, case=case_id, metric=suspect["metric"])
            for run_ids in ((self._good.run_id, experiment.id), (self._run.run_id, head)):
                [original], [repeat] = (select(database, _CONDITIONS, each, case=case_id) for each in run_ids)
                differences |= {name for name in original if original[name] != repeat[name]}
        measured: Row = {"measured_run": head}
        if not rows:
            return self._confirmation(suspect, "undecided", "it could not be timed in both environments", measured)
        [row] = rows
        measured |= {name: row[name] for name in ("change", "change_low", "change_high", "rounds")}
        if row["verdict"] == "worse" and "machine" not in differences:
            return self._confirmation(suspect, "confirmed", None, measured)
        if differences:
            reason = f"the two runs could not be repeated with the same {' and '.join(sorted(differences))}"
            return self._confirmation(suspect, "undecided", reason, measured)
        suspected = suspect["change"]
        if row["change_high"] < suspected if suspected > 0 else row["change_low"] > suspected:
            return self._confirmation(suspect, "refuted", None, measured)
        return self._confirmation(suspect, "undecided", "the rounds were too noisy to tell", measured)

    def _confirmation(self, suspect: Row, verdict: str, detail: str | None, measured: Row) -> Confirmation:
        name = self._run.cases[suspect["case_id"]].label
        self._progress.say(f"{name}: {suspect['metric']} is {verdict}" + (f", because {detail}" if detail else ""))
        identity = {key: suspect[key] for key in ("case_id", "metric", "good_run")}
        return Confirmation.model_validate({**identity, **measured, "verdict": verdict, "detail": detail})
