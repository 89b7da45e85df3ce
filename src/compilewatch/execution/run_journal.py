"""One run's journal: append records to it, and keep track of which cases have a result."""

import contextlib
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Self

from compilewatch.contract.case import Case
from compilewatch.contract.config import Config
from compilewatch.contract.diagnosis import Failure, OpenWorkaround
from compilewatch.contract.emitted import Emitted
from compilewatch.contract.errors import CompilewatchError, InfrastructureError, ResumableError, UsageError
from compilewatch.contract.experiments import ExperimentRole
from compilewatch.contract.home import Home
from compilewatch.contract.measurements import Environment, Outcome
from compilewatch.contract.names import RunnerName, RunState
from compilewatch.contract.plan import Plan
from compilewatch.contract.records import Result, RunChanged, RunStarted
from compilewatch.contract.stages import ENVIRONMENT, STAGES, WATCH, Stage
from compilewatch.engine.secrets.masking import Secrets
from compilewatch.execution.user_paths import with_user_paths
from compilewatch.planning.derived import pinned_to, with_commands, with_passwords
from compilewatch.runners.usage import register_home
from compilewatch.store import journal, running
from compilewatch.store.order import RunOrder
from compilewatch.watching.outcome import log_folder, read_outcome

# A resumed run, and every shard of a run, must agree on these fields of the environment.
_FIXED_FOR_A_RUN = ("torch_version", "torch_git", "cpu", "gpu", "threads")
_PUBLISH_SECONDS = 30


def ending_after(error: BaseException | None) -> RunChanged:
    """Return the record that ends a run, given the exception that stopped it, if one did."""
    is_error = isinstance(error, Exception)  # and not Ctrl-C
    stopped: RunState = "failed" if is_error and not isinstance(error, ResumableError) else "interrupted"
    detail = str(error) if is_error else None
    return RunChanged(changed_at=datetime.now(UTC), state="completed" if error is None else stopped, detail=detail)


@dataclass
class RunJournal:
    """The stored state of one run."""

    home: Home
    run_id: str
    plan: Plan
    runner: RunnerName
    role: ExperimentRole | None = None
    # By stage and case id. Only what decides the later stages is kept, to bound the host's memory.
    outcomes: dict[tuple[Stage, str], Outcome] = field(default_factory=dict)
    workarounds: dict[str, OpenWorkaround] = field(default_factory=dict)  # by case id; see `look_up_workarounds`
    passing_runs: dict[str, list[str]] = field(default_factory=dict)  # by case id; see `look_up_passing_runs`
    _new_cases: dict[str, Case] = field(default_factory=dict, init=False)
    _has_interrupted_program: bool = field(default=False, init=False)
    _published_at: float = field(default_factory=time.monotonic, init=False)

    @classmethod
    def new(cls, home: Home, plan: Plan, runner: RunnerName, role: ExperimentRole | None = None) -> Self:
        """Give a new run its id. Nothing is written until `in_progress`."""
        return cls(home, f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{token_hex(2)}", plan, runner, role)

    @classmethod
    def of(cls, home: Home, run_id: str) -> Self:
        """Read the journal of an earlier run."""
        if run_id in {path.stem for path in home.journals.glob("*.rescued")}:
            raise UsageError(
                f"The journal of the run {run_id} was lost or damaged, so it cannot be measured again. Its results are "
                f"kept. Put {home.journal(run_id)} back from a backup, or start a new run."
            )
        if run_id not in {path.stem for path in home.journals.glob("*.jsonl")}:
            raise UsageError(f"There is no run {run_id!r} in {home.path}. The `runs` view lists them.")
        records = (record for record, _ in journal.read(home.journal(run_id)))
        first = next(records, None)
        if not isinstance(first, RunStarted):
            raise UsageError(f"The run {run_id} was imported, so it cannot be measured again.")
        run_journal = cls(home, run_id, first.plan, first.runner, first.role)
        for record in records:
            if isinstance(record, Result):
                run_journal._remember(record)
        return run_journal

    @classmethod
    def for_resuming(cls, home: Home, run_id: str, current: Config, keys_from_flags: list[str]) -> Self:
        """Read the journal of a run that is to be finished. Refuses flags that would change its plan."""
        from compilewatch.store.database import refuse_newer_home  # needs DuckDB, which a kit does not have

        refuse_newer_home(home)
        stored = cls.of(home, run_id)
        if stored.role:
            raise UsageError(
                f"The run {run_id} is part of a {stored.role.kind}, which cannot be resumed. Run that command again."
            )
        if stored.plan.is_attached:
            raise UsageError(f"The run {run_id} watched a program, which cannot be resumed. Run that command again.")
        if changed := [key for key in keys_from_flags if getattr(current, key) != getattr(stored.plan.config, key)]:
            raise UsageError(f"A resumed run keeps its plan, so its {changed[0]} cannot change. Give --resume alone.")
        stored.plan = with_commands(stored.plan_to_repeat(current), current)
        return stored

    @property
    def environment(self) -> Environment | None:
        return next((outcome.environment for outcome in self.outcomes.values() if outcome.environment), None)

    @property
    def fraction_done(self) -> float:
        return len(self.outcomes) / sum(len(self.cases_of(stage)) for stage in self.plan.stages)

    @property
    def failures(self) -> dict[str, Failure]:
        """The cases that have failed so far in a way that a later stage could explain, by id."""
        return {case_id: each.failure for case_id, each in self._all_emitted() if each.failure}

    @property
    def cases(self) -> dict[str, Case]:
        """The planned cases and the emitted ones, by id."""
        return self.plan.cases | self._new_cases if self._new_cases else self.plan.cases

    def with_emitted(self, case_ids: Collection[str]) -> set[str]:
        """Return these ids, and those of the cases that their results so far have emitted."""
        outcomes = (outcome for (_, case_id), outcome in self.outcomes.items() if case_id in case_ids)
        return {*case_ids, *(each.case.id for outcome in outcomes for each in outcome.emits if each.case)}

    def planning_emitted(self, plan: Plan) -> Plan:
        """Return this run's plan, or a changed copy of it, with the emitted cases listed as if they were planned."""
        later = {stage: self.cases_of(stage) for stage in plan.stages if not STAGES[stage].follows_failure}
        return plan.model_copy(update={"cases": plan.cases | self._new_cases, "stages": plan.stages | later})

    def emitted_for(self, stage: Stage) -> dict[str, Emitted]:
        """Return what the results so far have sent to a stage, by case id."""
        return {case_id: each for case_id, each in self._all_emitted() if stage in each.stages}

    def _all_emitted(self) -> Iterator[tuple[str, Emitted]]:
        for (stage, case_id), outcome in self.outcomes.items():
            for each in outcome.emitted(stage) if outcome.emits or outcome.status != "pass" else ():
                yield each.case.id if each.case else case_id, each
        # A case that passes now sends its earlier fault to be checked, once for each version of torch.
        environment = self.environment if self.workarounds else None
        for case_id, workaround in self.workarounds.items():
            if environment and environment.torch_version not in workaround.checked_on:
                for spec in (spec for spec in STAGES.values() if spec.follows_failure):
                    if (checked := self.outcomes.get((spec.needs or "", case_id))) and checked.status == "pass":
                        yield case_id, Emitted(stages=[spec.name], earlier_fault=workaround.fault)

    def look_up_workarounds(self) -> None:
        """Read from the database which workarounds earlier runs have offered for this run's cases."""
        from compilewatch.store.workarounds import open_workarounds  # needs DuckDB, which a kit does not have

        if any(STAGES[stage].follows_failure for stage in self.plan.stages):
            found = open_workarounds(self.home, self.run_id, self.plan.device, self.plan.config.track)
            self.workarounds = {each: found[each] for each in self.cases if each in found}

    def look_up_passing_runs(self) -> None:
        """Read from the database which earlier runs an incremental run may build on."""
        from compilewatch.store.passing_runs import passing_runs  # needs DuckDB, which a kit does not have

        if self.plan.is_incremental:
            self.passing_runs = passing_runs(self.home, self.run_id, self.plan)

    def plan_to_repeat(self, current: Config) -> Plan:
        """Return the plan pinned to the package versions that it ran with, and with passwords from `current`."""
        plan = with_passwords(self.plan, current)
        return pinned_to(plan, self.environment) if self.environment else plan

    @cached_property
    def secrets(self) -> Secrets:
        """Masks all that the run stores or sends. `plan` itself keeps the real commands and passwords."""
        return Secrets(self.plan.commands)

    @contextlib.contextmanager
    def in_progress(self) -> Iterator[None]:
        """Record that the run has started or resumed. When the block ends, record how, and publish the database."""
        with running.marked(self.home, self.run_id) as marker:
            register_home(self.home)
            self._record_start()
            try:
                yield
            except BaseException as error:
                with contextlib.suppress(CompilewatchError):  # a second error must not hide the first
                    self._store_wrong_results_so_far()
                    self._record_end(ending_after(error), marker)
                raise
            self._record_end(self._ending(), marker)

    def add_results(self, results: list[Result]) -> list[Result]:
        """Store the first result of each stage and case, and return those that were stored."""
        new: dict[tuple[Stage, str], Result] = {}
        for result in results:
            if result.stage == ENVIRONMENT:
                self._check_environment(result.outcome)
            if (key := (result.stage, result.case_id)) not in self.outcomes:
                new.setdefault(key, self.secrets.mask_record(with_user_paths(result, self.plan)))
        if new:
            self.append(*new.values())
        for result in new.values():
            self._remember(result)
        return list(new.values())

    def append(self, *records: journal.Record) -> None:
        try:
            journal.append(self.home.journal(self.run_id), *map(self.secrets.mask_record, records))
        except OSError as error:
            raise ResumableError(f"Cannot write the journal in {self.home.path}: {error.strerror}.") from error

    def publish_so_far(self) -> None:
        """Let finished stages be queried. An experiment is published only when whole.

        Publishing would slow a short run down, so soon after the last time it is left to the first reader. But
        there must be a database, since a reader cannot make one once the disk is full.
        """
        if self.role:
            return
        if time.monotonic() - self._published_at > _PUBLISH_SECONDS or not self.home.database.exists():
            self._publish()
            return
        with contextlib.suppress(OSError):  # the next stage reports a full disk
            running.offer_to_readers(self.home, self.run_id)

    def cases_of(self, stage: Stage) -> list[str]:
        """Return the ids of the stage's cases: the planned ones, and those that the results so far have emitted."""
        emitted = self.emitted_for(stage)
        if not emitted and not STAGES[stage].follows_failure:
            return self.plan.stages[stage]
        later = [each for each in self.cases if each in emitted or (stage, each) in self.outcomes]
        return list(dict.fromkeys([*self.plan.stages[stage], *later]))

    def pending(self, stage: Stage) -> list[str]:
        """Return the ids of the stage's cases that have no result yet."""
        return [case_id for case_id in self.cases_of(stage) if (stage, case_id) not in self.outcomes]

    def skipped_result(self, stage: Stage, case_id: str) -> Result | None:
        """Return a `skipped` result if the plan skips the case, or it failed a stage that this one needs."""
        if stage == ENVIRONMENT or STAGES[stage].follows_failure:
            return None
        blocked_by = None
        if not (detail := self.cases[case_id].skip):
            blocked_by = self._first_failed_stage(STAGES[stage].needs, case_id)
            if blocked_by is None:
                return None
            detail = f"{blocked_by} ended with {self._outcome(blocked_by, case_id).status}"
        outcome = Outcome(status="skipped", detail=detail)
        return Result(stage=stage, case_id=case_id, outcome=outcome, blocked_by=blocked_by)

    def _first_failed_stage(self, stage: Stage | None, case_id: str) -> Stage | None:
        if stage is None:
            return None
        earlier = self._first_failed_stage(STAGES[stage].needs, case_id)
        if earlier or (
            stage != ENVIRONMENT and (stage, case_id) not in self.outcomes
        ):  # an emitted case may start later
            return earlier
        return None if self._outcome(stage, case_id).status == "pass" else stage

    def _outcome(self, stage: Stage, case_id: str) -> Outcome:
        return self.outcomes[stage, ENVIRONMENT if stage == ENVIRONMENT else case_id]

    def _remember(self, result: Result) -> None:
        outcome = result.outcome
        accuracy = outcome.accuracy if outcome.failure else None
        kept = Outcome(status=outcome.status, environment=outcome.environment, accuracy=accuracy, emits=outcome.emits)
        self._new_cases |= {each.case.id: each.case for each in outcome.emits if each.case}
        self.outcomes[result.stage, result.case_id] = kept
        if outcome.program and outcome.program.was_interrupted and self.plan.is_attached:
            self._has_interrupted_program = True

    def _record_start(self) -> None:
        now, plan = datetime.now(UTC), self.plan
        if self.home.journal(self.run_id).exists():
            self.append(RunChanged(changed_at=now, state="running"))
        else:
            started = RunStarted(run_id=self.run_id, started_at=now, runner=self.runner, plan=plan, role=self.role)
            self.append(started.model_copy(update={"ordered_at": RunOrder(self.home).after_all(now)}))

    def _store_wrong_results_so_far(self) -> None:
        """Store the wrong results that programs computed before the run was stopped. Other programs can be resumed."""
        for case_id in self.pending(WATCH) if WATCH in self.plan.stages else []:
            folder = log_folder(self.home.artifacts(self.run_id), case_id)
            with contextlib.suppress(OSError, ValueError):  # the stop may have left a file half written
                outcome = read_outcome(folder, str(folder.relative_to(self.home.path)))
                if outcome.status in ("mismatch", "error"):
                    self.add_results([Result(stage=WATCH, case_id=case_id, outcome=outcome)])

    def _ending(self) -> RunChanged:
        """Return the record that ends a run in which nothing has raised."""
        if self._has_interrupted_program:
            return RunChanged(changed_at=datetime.now(UTC), state="interrupted", detail="a signal stopped the program")
        return ending_after(None)

    def _record_end(self, ending: RunChanged, marker: Path) -> None:
        self.append(ending)
        self._publish()
        marker.unlink()
        if self.failures or (self.role and self.role.kind == "bisect"):
            from compilewatch.report.bug_report import write_bug_reports  # needs DuckDB, which a kit does not have

            write_bug_reports(self.home, self.run_id)

    def _publish(self) -> None:
        from compilewatch.store.publish import publish  # needs DuckDB, which a kit does not have

        publish(self.home)
        self._published_at = time.monotonic()

    def _check_environment(self, outcome: Outcome) -> None:
        """Raise if the environment is broken or has changed. A broken one is not stored, so that it is retried."""
        now, before = outcome.environment, self.environment
        if now is None:
            raise InfrastructureError(f"The environment does not work: {outcome.detail}")
        for name in _FIXED_FOR_A_RUN if before else ():
            if getattr(before, name) != getattr(now, name):
                raise UsageError(
                    f"The run began with {name} {getattr(before, name)}, and would continue with "
                    f"{getattr(now, name)}. Start a new run."
                )
