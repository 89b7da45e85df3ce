"""A shard on its worker: fetch its cases from the shared storage, and send its results back there."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.plan import Plan
from compilewatch.contract.records import Result
from compilewatch.execution.prune import prune_if_possible
from compilewatch.execution.run import Run
from compilewatch.execution.run_journal import RunJournal
from compilewatch.planning.config_file import load_config
from compilewatch.planning.derived import relocated, with_commands, with_passwords
from compilewatch.planning.git import checkout_of
from compilewatch.planning.project import Project
from compilewatch.report.progress import Progress
from compilewatch.runners import owner
from compilewatch.runners.choice import choose_runner
from compilewatch.store.journal import Record
from compilewatch.workers.artifacts import read_files
from compilewatch.workers.code_identity import code_hashes
from compilewatch.workers.liveness import heartbeats
from compilewatch.workers.storage import ResultBatch, ShardRequest, ShardStorage


@contextlib.contextmanager
def received_shard(project: Project, run_id: str, number: int, progress: Progress) -> Iterator[Run]:
    """Yield the shard as a run on this machine. During the block, heartbeats tell the nightly that it is alive."""
    config = load_config(project.config_file, {})
    storage, key = ShardStorage(config.workers, project.folder), f"{run_id}/{number}"
    request = storage.fetch_request(run_id, key, ShardRequest, f"shard {key}")
    with heartbeats(storage, key, request.plan.config.workers):
        prune_if_possible(project.home, config.retention, progress.say)
        journal = _ShardJournal(storage, key, run_id, request, _plan_on_this_machine(request, project, config))
        yield Run(journal, choose_runner(journal.plan, request.runner, progress.say), progress)


def with_this_machines_paths(plan: Plan, their_folder: Path, project: Project) -> Plan:
    """Return a plan of the nightly's machine, whose project is in `their_folder`, with this worker's paths."""
    theirs, ours = plan.checkout, checkout_of(project.folder)
    if theirs and ours and their_folder.is_relative_to(theirs.root):
        checkout = theirs.model_copy(update={"root": ours.root})
        return relocated(plan, theirs.root, ours.root).model_copy(update={"checkout": checkout})
    return relocated(plan, their_folder, project.folder)


def _plan_on_this_machine(request: ShardRequest, project: Project, config: Config) -> Plan:
    """Return the shard's plan with this worker's paths and passwords. Refuses it if the worker's code differs."""
    theirs, ours = request.plan.checkout, checkout_of(project.folder)
    is_same_repository = theirs and ours and request.folder.is_relative_to(theirs.root)
    revisions = [each.revision for each in (theirs, ours) if each and each.revision and is_same_repository]
    if len(set(revisions)) > 1:
        raise UsageError(f"The nightly is of revision {revisions[0]}, and this worker has {revisions[1]}.")
    plan = with_commands(with_passwords(request.plan, config), config)
    plan = with_this_machines_paths(plan, request.folder, project)
    for case in plan.cases.values():  # a model file that is only missing here must not be stored as a broken model
        if case.source.kind == "file" and not (project.folder / (file := case.source.target)).exists():
            raise UsageError(f"This worker has no {file}. Give it the same project folder as the nightly.")
    checkout = ours if is_same_repository else None
    for name, here in code_hashes(plan.model_copy(update={"checkout": checkout})).items():
        if request.code.get(name, here) != here:
            raise UsageError(f"This worker has another {name} than the nightly. Give it the same project folder.")
    return plan


class _ShardJournal(RunJournal):
    """A journal that sends results, with their logs, to the shared storage in place of writing them to a file."""

    def __init__(self, storage: ShardStorage, key: str, run_id: str, request: ShardRequest, plan: Plan) -> None:
        super().__init__(Home(owner.scratch_folder() / "home"), run_id, plan, request.runner)
        for result in request.done:
            self._remember(result)
        self._storage, self._key, self._batches_sent = storage, key, 0
        self.workarounds, self.passing_runs = request.workarounds, request.passing_runs

    @contextlib.contextmanager
    def in_progress(self) -> Iterator[None]:
        yield  # the nightly's machine records the run's start and end

    def append(self, *records: Record) -> None:
        results = [record for record in records if isinstance(record, Result)]
        folder = self.home.artifacts(self.run_id)
        files = {name: content for each in results for name, content in read_files(folder, f"{each.case_id}-*").items()}
        batch = ResultBatch(results=results, files=files)
        self._storage.send(f"{self._key}/{self._batches_sent + 1}", batch)
        self._batches_sent += 1
        for name in files:
            (folder / name).unlink()

    def publish_so_far(self) -> None:
        pass  # a worker has no database

    def look_up_workarounds(self) -> None:
        pass  # they came with the request

    def look_up_passing_runs(self) -> None:
        pass  # likewise
