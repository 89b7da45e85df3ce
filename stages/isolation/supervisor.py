"""Run a job's cases, several at once, and write exactly one result for each."""

import fcntl
import select
import sys
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.programs import commands_of
from compilewatch.contract.records import Result
from compilewatch.engine.process.children import ProcessResult
from compilewatch.engine.secrets.masking import Secrets
from compilewatch.stages.isolation import placement
from compilewatch.stages.isolation.log import CaseLog
from compilewatch.stages.isolation.process import ChildProcess
from compilewatch.stages.isolation.protocol import CaseCoroutine, SideBySide, case_folder
from compilewatch.stages.isolation.rank_group import RankGroup, missing_devices

_POLL_SECONDS = 0.1
_Starters = dict[str, Callable[[], CaseCoroutine]]  # by case id


@dataclass
class _RunningCase:
    case_id: str
    coroutine: Generator[Any, Any, Any]
    gpu: int  # see placement.py
    log: CaseLog = field(default_factory=CaseLog)
    seconds: float = 0
    ran_beside_others: bool = False
    whole: "_RunningCase | None" = None  # the case, if this is one of the searches that it runs side by side
    searches_left: int = 0


class Supervisor:
    """Starts the child processes that each case's coroutine asks for, and enforces the memory limit."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._memory_limit = placement.memory_limit_bytes(job)
        self._ranks = {case.id: case.ranks for case in job.cases if case.ranks > 1}
        self._running: dict[ChildProcess | RankGroup, _RunningCase] = {}
        self._to_retry_alone: list[str] = []

    def run(self, starters: _Starters, meanwhile: Callable[[], None] | None = None) -> None:
        """Run all the cases. `meanwhile` is work for this process, which it does once the first cases have started."""
        try:
            # A case with several ranks needs all the cores or GPUs, and so does a campaign.
            wide = {*self._ranks, *(case.id for case in self._job.cases if case.source.kind == "campaign")}
            single = {case_id: start for case_id, start in starters.items() if case_id not in wide}
            self._run(single, placement.parallel_cases(self._job), meanwhile)
            alone = [*self._to_retry_alone, *(case_id for case_id in starters if case_id in wide)]
            self._run({case_id: starters[case_id] for case_id in alone}, 1)
        finally:
            for process in self._running:
                process.kill("crash", "the stage was stopped")

    def _run(self, starters: _Starters, max_parallel: int, meanwhile: Callable[[], None] | None = None) -> None:
        waiting = list(starters)
        while waiting or self._running:
            for case_id in list(waiting) if len(self._running) < max_parallel else []:
                in_use = [case.gpu for case in self._running.values()]
                if (gpu := placement.free_gpu(self._job, case_id, in_use, max_parallel)) is not None:
                    waiting.remove(case_id)
                    self._advance(_RunningCase(case_id, starters[case_id](), gpu), None)
            if meanwhile:
                meanwhile()
                meanwhile = None
            if self._running:
                self._poll_children()

    def _poll_children(self) -> None:
        select.select([pipe for process in self._running for pipe in process.open_pipes], [], [], _POLL_SECONDS)
        self._exit_if_host_is_gone()
        for process, case in list(self._running.items()):
            case.ran_beside_others |= len(self._running) > 1
            if result := process.poll():
                self._advance(self._running.pop(process), result)
        memory = {process: process.resident_bytes() for process in self._running}
        if sum(memory.values()) > self._memory_limit:
            largest = max(memory, key=memory.__getitem__)
            result = largest.kill("oom", f"it exceeded the memory limit of {self._memory_limit / 2**30:.3g} GB")
            self._advance(self._running.pop(largest), result)

    def _advance(self, case: _RunningCase, result: ProcessResult[Outcome] | None) -> None:
        """Give a case the result of its last process, and then start its next process or write its outcome."""
        if result and result.outcome.status == "oom" and case.ran_beside_others and not case.whole:
            self._to_retry_alone.append(case.case_id)  # the other cases may have been the cause
            return
        case.seconds += result.seconds if result else 0
        try:
            spec = case.coroutine.send(result) if result else next(case.coroutine)
        except StopIteration as finished:
            if case.whole:
                self._end_search(case, case.whole)
            else:
                self._write_result(case, finished.value)
            return
        if isinstance(spec, SideBySide):
            case.searches_left = len(spec.searches)
            for number, search in enumerate(spec.searches):
                gpu = number % (len(self._job.gpus) or 1)
                self._advance(_RunningCase(case.case_id, search, gpu, case.log, whole=case), None)
            return
        job, folder = self._job, case_folder(case.case_id, self._job)
        ranks = self._ranks.get(case.case_id, 1) if spec.on_every_rank else 1
        if reason := missing_devices(job, ranks):
            self._write_result(case, Outcome(status="skipped", detail=reason))
        elif ranks > 1:
            self._running[RankGroup(spec, job, ranks, folder, case.log)] = case
        else:
            locked = placement.gpus_of_case(job, case.gpu)
            self._running[ChildProcess(spec, job, case.gpu, folder, case.log, locked)] = case

    def _end_search(self, search: _RunningCase, case: _RunningCase) -> None:
        case.seconds, case.searches_left = max(case.seconds, search.seconds), case.searches_left - 1
        if not case.searches_left:
            self._advance(case, None)

    def _write_result(self, case: _RunningCase, outcome: Outcome) -> None:
        job, secrets = self._job, Secrets(commands_of(self._job.cases).values())
        log_file = job.artifacts / f"{case.case_id}-{job.stage}.log"
        log = job.stored_path(log_file) if case.log.save(log_file, secrets) else None
        result = Result(stage=job.stage, case_id=case.case_id, outcome=outcome, seconds=case.seconds, log=log)
        with job.output.open("a", encoding="utf-8") as file:
            file.write(secrets.mask_record(result).model_dump_json() + "\n")

    def _exit_if_host_is_gone(self) -> None:
        if self._job.host_lock is None:
            return
        with self._job.host_lock.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return
        sys.exit("The run that started this stage has exited, so the stage stops too.")
