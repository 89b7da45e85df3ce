"""One run: send each stage's cases to the runner, and store their results in the journal."""

import contextlib
import fcntl
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Self

from compilewatch.contract.errors import InfrastructureError
from compilewatch.contract.experiments import ExperimentRole
from compilewatch.contract.home import Home
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.plan import Plan
from compilewatch.contract.programs import commands_of
from compilewatch.contract.records import Result
from compilewatch.contract.stages import ENVIRONMENT, PERFORMANCE, STAGES, Stage
from compilewatch.execution.privacy import kept_private
from compilewatch.execution.reuse import Reuse
from compilewatch.execution.run_journal import RunJournal
from compilewatch.execution.running_stage import RunningStage
from compilewatch.planning.device import gpus_for_a_run
from compilewatch.progress_bar import Work, working
from compilewatch.report.progress import Progress
from compilewatch.runners import owner
from compilewatch.runners.base import Runner
from compilewatch.runners.cache import cache_folder

_POLL_SECONDS = 0.5


class Run:
    """A plan that is being carried out. Call `run_stage` for each stage, inside `in_progress`."""

    def __init__(self, journal: RunJournal, runner: Runner, progress: Progress) -> None:
        self.journal, self.progress, self._runner = journal, progress, runner
        self.id, self.home, self.plan = journal.run_id, journal.home, journal.plan
        self.on_progress: Callable[[float], None] = lambda fraction_done: None
        self._scratch = owner.scratch_folder() / self.id
        self._reuse = Reuse(journal, self._scratch) if self.plan.is_incremental else None
        self.streams: Path | None = None  # see `Job.streams`
        self._toolchain: Path | None = None
        self._cleanup: contextlib.ExitStack | None = None
        self._early_start: Future[None] | None = None
        self._stopping = threading.Event()
        self._stage_lock = threading.Lock()  # held while a stage runs, which may be in another thread

    @classmethod
    def new(cls, home: Home, plan: Plan, progress: Progress, role: ExperimentRole | None = None) -> Self:
        from compilewatch.runners.choice import choose_runner  # needs uv, which a kit does not have

        runner = choose_runner(plan, plan.config.runner, progress.say)
        return cls(RunJournal.new(home, plan, runner.name, role), runner, progress)

    @contextlib.contextmanager
    def in_progress(self) -> Iterator[None]:
        """Record the run's start and end, and stop its processes afterwards. If nested, the inner block ends it."""
        if self._cleanup is None:
            with contextlib.ExitStack() as stack:
                stack.enter_context(self.journal.in_progress())
                self._scratch.mkdir(exist_ok=True)
                fcntl.flock(stack.enter_context((self._scratch / "host.lock").open("w")), fcntl.LOCK_EX)
                stack.callback(self._stop_and_clean_up)
                self._cleanup = stack.pop_all()
        with self._cleanup:
            yield

    def start_environment_early(self) -> None:
        """Start the environment stage in a thread. The next `run_stage` waits for it in place of running it."""
        future = self._early_start = Future()

        def work() -> None:
            try:
                self._run_stage(ENVIRONMENT)
                future.set_result(None)
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()

    @property
    def has_early_start(self) -> bool:
        return self._early_start is not None

    def run_stage(self, stage: Stage) -> None:
        """Run the stage's cases that have no result yet. After an error, calling it again continues from there."""
        early_start, self._early_start = self._early_start, None
        with log_failure(self.progress, stage):
            if early_start:
                early_start.result()
            else:
                self._run_stage(stage)

    def recheck_unchanged(self) -> None:
        """Check and time briefly the cases in which nothing has changed. Those that pass need no further stage."""
        reuse = self._reuse
        assert reuse
        self.journal.look_up_passing_runs()
        if not (case_ids := reuse.restore_unchanged()):
            return

        def record_passes(results: list[Result]) -> None:
            for result in results:
                if result.outcome.status == "pass":
                    for stored in self.journal.add_results([*reuse.reused_results(result.case_id), result]):
                        reuse.note(stored)
                self.progress.recheck(result, self.plan.cases[result.case_id])

        self.progress.stage("recheck", len(case_ids), len(case_ids))
        try:
            with log_failure(self.progress, "recheck"):
                self._execute(self._job(PERFORMANCE, case_ids, is_recheck=True), record_passes)
        finally:
            reuse.discard_restored(case_ids)

    def run_extra_stage(self, stage: Stage, case_ids: list[str]) -> None:
        """Run a stage for cases that the plan does not list for it. Their results count towards no verdict."""
        if pending := [each for each in case_ids if (stage, each) not in self.journal.outcomes]:
            self.progress.stage(stage, len(case_ids), len(pending))
            with log_failure(self.progress, stage):
                self._execute_cases(stage, pending)

    def stage_for_rounds(self, stage: Stage, case_ids: list[str]) -> RunningStage:
        """Return the stage as a server that times one case per request. Its results are not stored by the run."""
        (pipe := self._scratch / f"{stage}.requests").unlink(missing_ok=True)
        os.mkfifo(pipe)
        return RunningStage(self._runner, self._job(stage, case_ids).model_copy(update={"round_requests": pipe}))

    def record(self, results: list[Result]) -> None:
        """Store results, and print a progress line for each."""
        for result in self.journal.add_results(results):
            self.progress.result(result, self.journal.cases.get(result.case_id))
            if self._reuse:
                self._reuse.note(result)

    def skip_remaining(self, reason: str) -> None:
        """Store a `skipped` result for every case that has none."""
        outcome, journal = Outcome(status="skipped", detail=reason), self.journal
        for stage in self.plan.stages:
            skipped = [
                journal.skipped_result(stage, case_id) or Result(stage=stage, case_id=case_id, outcome=outcome)
                for case_id in journal.pending(stage)
            ]
            journal.add_results(skipped)

    def _run_stage(self, stage: Stage) -> None:
        journal = self.journal
        if STAGES[stage].follows_failure:
            journal.look_up_workarounds()
        if not journal.cases_of(stage):
            return
        self.progress.stage(stage, len(journal.cases_of(stage)), len(journal.pending(stage)))
        if stage == ENVIRONMENT:
            with working(stage, is_announced=True):
                self._toolchain = self._runner.prepare()
            # It is given the load stage's cases, so that it can import their libraries while the compiler warms up.
            self._execute(self._job(stage, self.plan.stages.get("load", [])), self.record)
        else:
            self.record([skip for each in journal.pending(stage) if (skip := journal.skipped_result(stage, each))])
            self._execute_cases(stage, journal.pending(stage))
        if missing := journal.pending(stage):
            raise InfrastructureError(f"The {stage} stage ended with {len(missing)} of its cases not run.")
        if any(map(journal.pending, self.plan.stages)):  # otherwise the run's end publishes it
            journal.publish_so_far()

    def _execute_cases(self, stage: Stage, case_ids: list[str]) -> None:
        """Programs get a job of their own, because they may use the network and write in their folder."""
        programs = commands_of(self.journal.cases[each] for each in case_ids)
        for some in filter(None, ([each for each in case_ids if each not in programs], list(programs))):
            self._execute(self._job(stage, some), self.record)

    def _execute(self, job: Job, record: Callable[[list[Result]], None]) -> None:
        with self._stage_lock:
            if self._stopping.is_set():
                return
            with (
                kept_private(job),
                RunningStage(self._runner, job) as running,
                self._keeping(job, running, record),
                self._progress_bar(job) as work,
            ):
                while not running.is_done and not self._stopping.is_set():
                    try:
                        running.wait(_POLL_SECONDS)
                    finally:  # keep the results that a stage wrote before it died
                        for interim in running.new_interims():
                            detail = self.journal.secrets.mask_record(interim).detail
                            self.progress.say(f"    {self.journal.cases[interim.case_id].label}: {detail}")
                        record(results := running.new_results())
                    work.reach(work.done + len(results))
                    self.on_progress(self.journal.fraction_done)

    def _progress_bar(self, job: Job) -> contextlib.AbstractContextManager[Work]:
        if job.streams and job.stage != ENVIRONMENT:  # the terminal belongs to the user's program
            return contextlib.nullcontext(Work(job.stage))
        return working(job.stage, None if job.stage == ENVIRONMENT else len(job.cases), is_announced=True)

    @contextlib.contextmanager
    def _keeping(self, job: Job, running: RunningStage, record: Callable[[list[Result]], None]) -> Iterator[None]:
        """If the user stops the run, store what the unfinished cases have found. After an error, they are run again."""
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Exception):
                record([Result(stage=job.stage, case_id=each, outcome=kept) for each, kept in running.so_far.items()])
            raise

    def _stop_and_clean_up(self) -> None:
        self._stopping.set()
        with self._stage_lock:
            self._runner.close()
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _job(self, stage: Stage, case_ids: list[str], *, is_recheck: bool = False) -> Job:
        assert self._toolchain
        plan, config = self.plan, self.plan.config
        # When the user's code is a copy of a git revision, an editable install must not supply the working tree's.
        is_copy = plan.checkout and plan.checkout.is_copy
        copied = [path for path in plan.import_paths if is_copy and path.is_relative_to(cache_folder("revisions"))]
        wanted, cases = set(case_ids), self.journal.cases
        emitted = {case_id: each for case_id, each in self.journal.emitted_for(stage).items() if case_id in wanted}
        reuse = self._reuse if stage == PERFORMANCE else None
        return Job(
            stage=stage,
            cases=[cases[case_id] for case_id in case_ids],
            device=plan.device,
            gpus=gpus_for_a_run(plan.device),
            # These keys may hold passwords, and stages do not need them.
            config=plan.config.model_copy(update={"index_url": None, "nightly_index_url": None, "packages": []}),
            planned_stages=list(plan.stages),
            import_paths=plan.import_paths,
            priority_paths=copied,
            streams=self.streams,
            is_eager=bool(self.journal.role and self.journal.role.is_eager),
            has_chosen_environment=self._runner.name != "local" or any([config.torch, config.python, config.packages]),
            failures={case_id: each.failure for case_id, each in emitted.items() if each.failure},
            earlier_faults={case_id: each.earlier_fault for case_id, each in emitted.items() if each.earlier_fault},
            is_incremental=reuse is not None,
            is_recheck=is_recheck,
            earlier_timings=reuse.earlier_timings(case_ids, is_recheck=is_recheck) if reuse else {},
            output=self._scratch / f"{stage}.jsonl",
            artifacts=self.home.artifacts(self.id),
            scratch=self._scratch,
            toolchain=self._toolchain,
            locks=cache_folder("locks"),
            host_lock=self._scratch / "host.lock",
        )


@contextlib.contextmanager
def log_failure(progress: Progress, task_name: str) -> Iterator[None]:
    """Print an infrastructure error as it happens. If Prefect's retry succeeds, nothing else would show it."""
    try:
        yield
    except InfrastructureError as error:
        progress.say(f"{task_name} failed: {str(error).splitlines()[0]}")
        raise
