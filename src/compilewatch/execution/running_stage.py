"""A stage's container or process while it runs."""

import contextlib
import errno
import os
from typing import Self

from compilewatch.contract.errors import InfrastructureError, ResumableError
from compilewatch.contract.experiments import RoundRequest
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.records import Interim, Result
from compilewatch.execution.disks import MIN_FREE_BYTES, check_disks
from compilewatch.runners.base import Runner
from compilewatch.store import journal
from compilewatch.watching.job_file import write_job

_ROUND_POLL_SECONDS = 0.1  # each look may interrupt a thread that is being timed
_EXIT_SECONDS = 30
# A compiler that runs out of space deletes what it wrote, so afterwards a full disk can show this much free.
_MIN_FREE_BYTES_AFTER_ENOSPC = 2 << 30


class RunningStage:
    """A context manager that starts a job, and stops it on exit if it is still running."""

    def __init__(self, runner: Runner, job: Job) -> None:
        self._runner, self._job = runner, job
        self._bytes_read = self._interims_read = 0
        self.so_far: dict[str, Outcome] = {}  # by case id; see `Interim`
        self._cleanup = contextlib.ExitStack()
        self.is_done = False

    def __enter__(self) -> Self:
        job = self._job
        self._check_disks()
        try:
            job.artifacts.mkdir(parents=True, exist_ok=True)
            job.output.write_bytes(b"")
            job.interim_output.unlink(missing_ok=True)
            write_job(job, job_file := job.output.with_suffix(".job"))
        except OSError as error:
            raise ResumableError(f"Cannot write {error.filename or job.output}: {error.strerror}.") from error
        with contextlib.ExitStack() as stack:
            # Opening a named pipe only for writing would block until the stage opens it too.
            pipe = job.round_requests
            self._requests = stack.enter_context(pipe.open("r+b", buffering=0)) if pipe else None
            self._process = self._runner.start(job, job_file)
            stack.callback(self._process.stop)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with self._cleanup:
            if self._requests and error_type is None:
                self._requests.close()
                self.wait(_EXIT_SECONDS)

    def wait(self, seconds: float) -> None:
        """Wait up to `seconds` for the stage to end, and update `is_done`."""
        try:
            self.is_done = self._process.wait(seconds)
        except InfrastructureError:
            self._check_disks()
            raise

    def new_results(self) -> list[Result]:
        """Return the results that the stage has written since the last call."""
        records = list(journal.read(self._job.output, self._bytes_read))
        results = [record for record, _ in records if isinstance(record, Result)]
        if failures := [result.outcome.detail or "" for result in results if result.outcome.status != "pass"]:
            saw_enospc = any(os.strerror(errno.ENOSPC) in detail for detail in failures)
            self._check_disks(_MIN_FREE_BYTES_AFTER_ENOSPC if saw_enospc else MIN_FREE_BYTES)
        self._bytes_read = records[-1][1] if records else self._bytes_read
        return results

    def new_interims(self) -> list[Interim]:
        """Return what the cases have said about their progress since the last call, and update `so_far`."""
        file = self._job.interim_output
        whole_lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
        interims = [Interim.model_validate_json(line) for line in whole_lines[self._interims_read :]]
        self._interims_read = len(whole_lines)
        self.so_far |= {each.case_id: each.so_far for each in interims if each.so_far}
        return interims

    def request_round(self, request: RoundRequest) -> None:
        assert self._requests
        self._requests.write(request.model_dump_json().encode() + b"\n")

    def wait_for_round(self) -> Result:
        while not (results := self.new_results()):
            if self.is_done:
                raise InfrastructureError(
                    f"The {self._job.stage} stage exited before returning the timing round that was requested. "
                    "Run the command again."
                )
            self.wait(_ROUND_POLL_SECONDS)
        return results[0]

    def _check_disks(self, min_free_bytes: int = MIN_FREE_BYTES) -> None:
        check_disks(self._job.scratch, self._job.artifacts, min_free_bytes=min_free_bytes)
