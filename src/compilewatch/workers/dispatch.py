"""Submit one run's shards, store their results, and submit again the cases that a lost shard left unfinished."""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import httpx
from prefect.states import Cancelling

from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.records import Result
from compilewatch.contract.stages import ENVIRONMENT
from compilewatch.execution.run_journal import RunJournal
from compilewatch.planning.derived import only_cases
from compilewatch.report.progress import Progress
from compilewatch.report.wording import counted
from compilewatch.workers.artifacts import write_files
from compilewatch.workers.balance import CaseHistory, split_into_shards
from compilewatch.workers.code_identity import code_hashes
from compilewatch.workers.liveness import Submitted
from compilewatch.workers.pool import Pool
from compilewatch.workers.storage import REQUEST, ResultBatch, ShardRequest, ShardStorage

_MAX_ATTEMPTS = 3


@dataclass
class _Shard:
    number: int
    case_ids: list[str]
    attempt: int = 1
    batches_read: int = 0


class Dispatcher:
    """The shards of one run. Its methods take `workers`, the number of online workers in each class of hardware."""

    def __init__(
        self, journal: RunJournal, folder: Path, pool: Pool, storage: ShardStorage, history: CaseHistory, log: Progress
    ) -> None:
        assert journal.plan.hardware
        self.journal, self._hardware, self._settings = journal, journal.plan.hardware, journal.plan.config.workers
        self._folder, self._pool, self._storage, self._history, self._progress = folder, pool, storage, history, log
        self._running: list[tuple[_Shard, Submitted]] = []
        self._submitted = 0
        self._failures: list[str] = []  # why each shard that will not be submitted again ended

    @property
    def is_running(self) -> bool:
        return bool(self._running)

    def start(self, workers: Mapping[str, int]) -> None:
        """Submit the cases that have no result. A resumed run first stores what its earlier shards have sent."""
        self.journal.look_up_workarounds()
        self.journal.look_up_passing_runs()
        while self._storage.fetch(self._key(self._submitted + 1, REQUEST), ShardRequest):
            self._submitted += 1
            with contextlib.suppress(UsageError):
                self._store_results(_Shard(self._submitted, []))
        self._submit(list(self.journal.plan.cases), workers, attempt=1)

    def poll(self, workers: Mapping[str, int]) -> None:
        """Store new results, and submit again the unfinished cases of each shard that has ended."""
        for shard, submitted in list(self._running):
            if (cause := self._why_ended(shard, submitted, workers)) is None:
                continue
            self._running.remove((shard, submitted))
            if unfinished := self._unfinished(shard.case_ids):
                self._progress.say(f"shard {shard.number} left {counted(len(unfinished), 'case')}: {cause}")
                if shard.attempt < _MAX_ATTEMPTS and not submitted.found_no_worker:
                    self._submit(unfinished, workers, shard.attempt + 1)
                else:
                    self._failures.append(cause)

    def check_complete(self) -> None:
        if missing := self._unfinished(list(self.journal.plan.cases)):
            causes = "; ".join(dict.fromkeys(self._failures))
            raise InfrastructureError(f"The workers left {counted(len(missing), 'case')} without a result: {causes}")

    def cancel(self) -> None:
        """Cancel the shards that are still running, if Prefect's server can be reached."""
        with contextlib.suppress(httpx.HTTPError):
            for _, submitted in self._running:
                submitted.cancel()

    def _why_ended(self, shard: _Shard, submitted: Submitted, workers: Mapping[str, int]) -> str | None:
        """Store the shard's new results. Return why it has ended, or None if it is still waiting or running."""
        state = self._pool.state_of(submitted.flow_run)  # first: if it is final, no result can arrive after those below
        batches_before = shard.batches_read
        try:
            self._store_results(shard)
        except UsageError as error:
            self._pool.set_state(submitted.flow_run, Cancelling())
            return f"its worker's environment differs from the run's. {error}"
        if shard.batches_read > batches_before:
            submitted.last_seen_alive = time.monotonic()
        return submitted.why_ended(state, workers.get(self._hardware, 0))

    def _store_results(self, shard: _Shard) -> None:
        folder = self.journal.home.artifacts(self.journal.run_id)
        while batch := self._storage.fetch(self._key(shard.number, shard.batches_read + 1), ResultBatch):
            write_files(folder, batch.files)
            for result in self.journal.add_results(batch.results):
                self._progress.result(result, self.journal.cases.get(result.case_id))
            shard.batches_read += 1

    def _submit(self, case_ids: list[str], workers: Mapping[str, int], attempt: int) -> None:
        journal = self.journal
        for part in split_into_shards(self._unfinished(case_ids), workers.get(self._hardware, 1), self._history):
            number = self._submitted = self._submitted + 1
            ids = journal.with_emitted({*part, ENVIRONMENT})
            done = [
                Result(stage=stage, case_id=case_id, outcome=outcome)
                for (stage, case_id), outcome in journal.outcomes.items()
                if case_id in ids
            ]
            plan = only_cases(journal.secrets.mask_record(journal.plan), ids)
            request = ShardRequest(
                plan=plan,
                runner=journal.runner,
                folder=self._folder,
                done=done,
                code=code_hashes(plan),
                workarounds={each: found for each, found in journal.workarounds.items() if each in ids},
                passing_runs={each: found for each, found in journal.passing_runs.items() if each in ids},
            )
            self._storage.send(self._key(number, REQUEST), request)
            name, key = f"{journal.run_id} shard {number}", f"{journal.run_id}/{number}"
            flow_run = self._pool.submit("shard", self._hardware, name, run_id=journal.run_id, number=number)
            submitted = Submitted(flow_run, key, self._hardware, self._pool, self._storage, self._settings)
            self._running.append((_Shard(number, part, attempt), submitted))
            self._progress.say(f"shard {number}: {counted(len(part), 'case')} for {self._hardware}")

    def _unfinished(self, case_ids: list[str]) -> list[str]:
        pending = {each for stage in self.journal.plan.stages for each in self.journal.pending(stage)}
        cases = self.journal.plan.cases
        emitters = (each for each in case_ids if cases[each].source.emits_cases)
        pending |= {each for each in emitters if pending & self.journal.with_emitted([each])}
        return [each for each in case_ids if each in pending]

    def _key(self, number: int, name: object) -> str:
        return f"{self.journal.run_id}/{number}/{name}"
