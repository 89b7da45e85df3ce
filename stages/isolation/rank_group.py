"""The parent's handle on the children that run one function of a `ddp` or `fsdp` case together."""

import math
import os
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from compilewatch.contract.cpus import share_of_cpus
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.names import Status
from compilewatch.engine.process.children import ProcessResult, ProcessSpec
from compilewatch.engine.process.phases import phase
from compilewatch.engine.ranks import from_every_rank, join_ranks
from compilewatch.stages.isolation import placement
from compilewatch.stages.isolation.log import CaseLog
from compilewatch.stages.isolation.process import ChildProcess

_SECONDS_TO_DIE = 0.3  # a dying process closes its sockets a moment before its parent can see that it is dead


def missing_devices(job: Job, ranks: int) -> str | None:
    """Return why the job cannot run this many ranks, or None if it can."""
    if ranks > 1 and DEVICES[job.device].gpu and len(job.gpus) < ranks:
        return f"each of the {ranks} ranks needs a GPU of its own, and this run has {len(job.gpus) or 1}"
    return None


class RankGroup:
    """Used like a `ChildProcess`. As soon as one rank fails, the others are killed, since they would wait for it."""

    def __init__(self, spec: ProcessSpec, job: Job, ranks: int, folder: Path, log: CaseLog) -> None:
        has_gpus, store = bool(DEVICES[job.device].gpu), folder / f"ranks-{uuid.uuid4().hex}"
        self._running: dict[int, ChildProcess] = {}
        self._results: dict[int, ProcessResult[Outcome]] = {}
        for rank in range(ranks):
            own = replace(spec, function=partial(_as_rank, spec.function, job, rank, ranks, store))
            # Rank 0 keeps the time and the locks for all. If each had a lock, none could get the device to itself.
            own = replace(own, timeout=math.inf) if rank else own
            locked = [] if rank else list(range(ranks if has_gpus else 1))
            self._running[rank] = ChildProcess(own, job, rank if has_gpus else 0, folder, log, locked)

    @property
    def open_pipes(self) -> list[int]:
        return [pipe for child in self._running.values() for pipe in child.open_pipes]

    def resident_bytes(self) -> int:
        return sum(child.resident_bytes() for child in self._running.values())

    def poll(self) -> ProcessResult[Outcome] | None:
        """Return rank 0's result once all have passed, or the result of the rank that failed first."""
        self._collect()
        failed = [rank for rank, result in self._results.items() if result.outcome.status != "pass"]
        if not failed:
            return None if self._running else self._results[0]
        time.sleep(_SECONDS_TO_DIE)
        self._collect()
        # When a rank dies, the others raise an error about its connection.
        died = [rank for rank, result in self._results.items() if result.outcome.status in ("crash", "oom")]
        rank = (died or failed)[0]
        outcome = self._results[rank].outcome
        if outcome.status == "timeout":
            for child in self._running.values():
                child.print_stack()
        elif not (outcome.accuracy or outcome.coverage or outcome.status == "skipped"):  # on those, the ranks agreed
            outcome = outcome.model_copy(update={"detail": f"on rank {rank}, {outcome.detail}"})
        self.kill("crash", "another rank failed")
        return replace(self._results[0], outcome=outcome, phase_tag=self._results[rank].phase_tag)

    def kill(self, status: Status, cause: str) -> ProcessResult[Outcome]:
        killed = {rank: self._running.pop(rank).kill(status, cause) for rank in list(self._running)}
        self._results |= killed
        return next(iter(killed.values()), self._results[0])

    def _collect(self) -> None:
        for rank, child in list(self._running.items()):
            if result := child.poll():
                del self._running[rank]
                self._results[rank] = result


def _as_rank(function: Callable[[], Outcome], job: Job, rank: int, ranks: int, store: Path) -> Outcome:
    has_gpu = bool(DEVICES[job.device].gpu)
    if not has_gpu:  # a GPU comes with its share of the CPUs
        os.sched_setaffinity(0, share_of_cpus(rank, ranks))
        placement.set_threads(job)
    with phase("starting the process group", "inconclusive"):
        join_ranks(job.device if has_gpu else "cpu", init_method=store.as_uri(), rank=rank, world_size=ranks)
    outcome = function()
    from_every_rank(None)  # the parent kills a rank that has its outcome, and the others may still need it
    return outcome
