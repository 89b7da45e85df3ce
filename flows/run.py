"""One run: takes each stage's cases to the runner, and their results to the journal."""

import contextlib
import fcntl
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from compilewatch.contract.errors import CompilewatchError, InfrastructureError, UsageError
from compilewatch.contract.job import Job
from compilewatch.contract.names import Stage
from compilewatch.contract.plan import ENVIRONMENT
from compilewatch.contract.records import Result
from compilewatch.flows.ledger import Ledger
from compilewatch.report.progress import Progress
from compilewatch.runners.base import Runner
from compilewatch.runners.cache import cache_folder
from compilewatch.store import journal
from compilewatch.store.publish import publish

_POLL_SECONDS = 0.5


class Run:
    def __init__(self, ledger: Ledger, runner: Runner, progress: Progress) -> None:
        self.ledger, self.progress, self._runner = ledger, progress, runner
        self._scratch = cache_folder("scratch", ledger.run_id)
        self._toolchain: Path | None = None
        self._stopping = threading.Event()
        self._measuring = threading.Lock()  # a stage may be followed from another thread

    @contextlib.contextmanager
    def under_way(self) -> Iterator[None]:
        """Records how the run ends, and leaves nothing of it running."""
        with (self._scratch / "lifeline").open("w") as lifeline:
            try:
                fcntl.flock(lifeline, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"The run {self.ledger.run_id} is still going. Wait for it, or stop it.") from None
            try:
                self.ledger.begin()
                yield
            except BaseException as error:
                self._stopping.set()
                with self._measuring, contextlib.suppress(CompilewatchError):  # the first error is the one to tell
                    is_fault = isinstance(error, Exception)
                    self.ledger.change("failed" if is_fault else "interrupted", str(error) if is_fault else None)
                    publish(self.ledger.home)
                raise
            else:
                self.ledger.change("completed")
                publish(self.ledger.home)
            finally:
                self._runner.close()
                shutil.rmtree(self._scratch, ignore_errors=True)

    def through(self, stage: Stage) -> None:
        """Every case that lacks a result in this stage gets one. After a fault, calling it again goes on from there."""
        ledger = self.ledger
        self.progress.stage(stage, len(ledger.plan.stages[stage]), len(ledger.pending(stage)))
        if stage == "environment":
            self._toolchain = self._runner.prepare()
        self._record([row for case_id in ledger.pending(stage) if (row := ledger.skip(stage, case_id))])
        if stage == "environment" or ledger.pending(stage):
            with self._measuring:
                self._measure(stage)
        if left := ledger.pending(stage):
            raise InfrastructureError(f"The {stage} stage ended with {len(left)} of its cases not run.")
        if stage != list(ledger.plan.stages)[-1]:
            publish(ledger.home)

    def _measure(self, stage: Stage) -> None:
        job = self._job(stage)
        job.output.write_bytes(b"")
        (job_file := job.output.with_suffix(".job")).write_text(job.model_dump_json(), encoding="utf-8")
        running, offset, is_done = self._runner.start(job, job_file), 0, False
        try:
            while not is_done and not self._stopping.is_set():
                try:
                    is_done = running.wait(_POLL_SECONDS)
                finally:  # what a stage finished before it died still counts
                    arrived = list(journal.read(job.output, offset))
                    offset = arrived[-1][1] if arrived else offset
                    self._record([record for record, _ in arrived if isinstance(record, Result)])
        finally:
            running.stop()

    def _record(self, results: list[Result]) -> None:
        if results and results[0].stage == "environment":
            self._check_environment(results[0])
        fresh = [result for result in results if (result.stage, result.case_id) not in self.ledger.ended]
        self.ledger.add(fresh)
        for result in fresh:
            self.progress.result(result, self.ledger.plan.cases.get(result.case_id))

    def _check_environment(self, result: Result) -> None:
        """A broken environment is no result: it is tried again, and if it stays broken the run fails."""
        now = result.outcome.environment
        if now is None:
            raise InfrastructureError(f"The environment does not work: {result.outcome.detail}")
        earlier = self.ledger.ended.get(("environment", ENVIRONMENT))
        if earlier and (then := earlier.environment):
            for part in ("torch_version", "torch_git", "cpu", "gpu", "threads"):
                if getattr(then, part) != getattr(now, part):
                    raise UsageError(
                        f"The run began with {part} {getattr(then, part)}, and would go on with {getattr(now, part)}. "
                        "Start a new run."
                    )

    def _job(self, stage: Stage) -> Job:
        assert self._toolchain
        ledger, plan = self.ledger, self.ledger.plan
        (artifacts := ledger.home.artifacts(ledger.run_id)).mkdir(parents=True, exist_ok=True)
        # The environment stage has no cases, but imports what the models will need while it waits for the compiler.
        ids = plan.stages.get("load", []) if stage == "environment" else ledger.pending(stage)
        return Job(
            stage=stage,
            cases=[plan.cases[case_id] for case_id in ids],
            device=plan.device,
            config=plan.config.model_copy(update={"index_url": None, "nightly_index_url": None, "packages": []}),
            planned=list(plan.stages),
            import_paths=plan.import_paths,
            output=self._scratch / f"{stage}.jsonl",
            artifacts=artifacts,
            scratch=self._scratch,
            toolchain=self._toolchain,
            locks=cache_folder("locks"),
            lifeline=self._scratch / "lifeline",
        )
