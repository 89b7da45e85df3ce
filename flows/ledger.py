"""A run's journal, and what it says so far."""

import os
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self

from compilewatch.contract.config import Config
from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.names import NEEDS, RunnerName, RunState, Stage
from compilewatch.contract.plan import ENVIRONMENT, Plan
from compilewatch.contract.records import Outcome, Result, RunChanged, RunStarted
from compilewatch.contract.secrets import redact
from compilewatch.store import journal

_MAY_HOLD_PASSWORDS = ("index_url", "nightly_index_url", "packages", "torch")


@dataclass
class Ledger:
    home: Home
    run_id: str
    plan: Plan
    runner: RunnerName
    # Without the measurements, so that the host's memory does not grow with them.
    ended: dict[tuple[Stage, str], Outcome] = field(default_factory=dict)

    @classmethod
    def new(cls, home: Home, plan: Plan, runner: RunnerName) -> Self:
        return cls(home, f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}", plan, runner)

    @classmethod
    def of(cls, home: Home, run_id: str) -> Self:
        if run_id not in {path.stem for path in home.journals.glob("*.jsonl")}:
            raise UsageError(f"There is no run {run_id!r} in {home.path}. The `runs` view lists them.")
        records = (record for record, _ in journal.read(home.journal(run_id)))
        first = next(records, None)
        if not isinstance(first, RunStarted):
            raise UsageError(f"The run {run_id} was not started here, so it cannot be resumed.")
        ledger = cls(home, run_id, first.plan, first.runner)
        for record in records:
            if isinstance(record, Result):
                ledger._note(record)
        return ledger

    @classmethod
    def resumed(cls, home: Home, run_id: str, current: Config, flags: list[str]) -> Self:
        """`current` supplies the passwords that the journal does not keep. `flags` are the keys that flags set."""
        ledger = cls.of(home, run_id)
        config = ledger.plan.config
        if changed := [key for key in flags if getattr(current, key) != getattr(config, key)]:
            raise UsageError(f"A resumed run keeps its plan, so its {changed[0]} cannot change. Give --resume alone.")
        update = {key: getattr(current, key) for key in _MAY_HOLD_PASSWORDS if "***" in str(getattr(config, key))}
        earlier = ledger.ended.get(("environment", ENVIRONMENT))
        if config.torch in ("latest", "nightly") and earlier and earlier.environment:
            update["torch"] = earlier.environment.packages["torch"]
        ledger.plan = ledger.plan.model_copy(update={"config": config.model_copy(update=update)})
        return ledger

    def begin(self) -> None:
        if self.home.journal(self.run_id).exists():
            self.change("running")
        else:
            plan = Plan.model_validate_json(redact(self.plan.model_dump_json(), os.environ))
            self._append(RunStarted(run_id=self.run_id, started_at=datetime.now(UTC), runner=self.runner, plan=plan))

    def change(self, state: RunState, detail: str | None = None) -> None:
        self._append(RunChanged(changed_at=datetime.now(UTC), state=state, detail=detail))

    def add(self, results: list[Result]) -> None:
        if results:
            self._append(*results)
        for result in results:
            self._note(result)

    def pending(self, stage: Stage) -> list[str]:
        return [case_id for case_id in self.plan.stages[stage] if (stage, case_id) not in self.ended]

    def skip(self, stage: Stage, case_id: str) -> Result | None:
        """The row of a case that may not enter this stage."""
        if stage == "environment":
            return None
        blocked_by = None
        if not (detail := self.plan.cases[case_id].skip):
            blocked_by = self._first_failure(NEEDS[stage], case_id)
            if blocked_by is None:
                return None
            detail = f"{blocked_by} ended with {self._outcome(blocked_by, case_id).status}"
        outcome = Outcome(status="skipped", detail=detail)
        return Result(stage=stage, case_id=case_id, outcome=outcome, blocked_by=blocked_by)

    def _first_failure(self, stage: Stage, case_id: str) -> Stage | None:
        earlier = self._first_failure(NEEDS[stage], case_id) if stage in NEEDS else None
        return earlier or (None if self._outcome(stage, case_id).status == "pass" else stage)

    def _outcome(self, stage: Stage, case_id: str) -> Outcome:
        return self.ended[stage, ENVIRONMENT if stage == "environment" else case_id]

    def _note(self, result: Result) -> None:
        kept = Outcome(status=result.outcome.status, environment=result.outcome.environment)
        self.ended[result.stage, result.case_id] = kept

    def _append(self, *records: journal.Record) -> None:
        try:
            journal.append(self.home.journal(self.run_id), *records)
        except OSError as error:
            raise InfrastructureError(f"Cannot write the journal in {self.home.path}: {error.strerror}.") from error
