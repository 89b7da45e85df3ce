"""Confirm and bisect on a worker of the class that saw the change.

A worker has no history. So the nightly sends it the suspects or regressions, with the journals of the runs that they
name. The worker makes a small home of those, works in it as a single machine would, and sends back what it added.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from compilewatch.contract.config import Config
from compilewatch.contract.experiments import Confirmation
from compilewatch.contract.home import Home
from compilewatch.contract.records import RunStarted
from compilewatch.execution.run_journal import RunJournal
from compilewatch.experiments.confirmation import find_suspects
from compilewatch.experiments.from_regression import new_regressions
from compilewatch.planning.project import Project
from compilewatch.report.bug_report import write_bug_reports
from compilewatch.runners import owner
from compilewatch.service.address import REPORTS_URL_VARIABLE
from compilewatch.store import journal
from compilewatch.store.publish import publish
from compilewatch.store.select import Row
from compilewatch.workers.artifacts import read_files, write_files
from compilewatch.workers.liveness import heartbeats
from compilewatch.workers.shard import with_this_machines_paths
from compilewatch.workers.storage import RESULT, FollowUpKind, FollowUpRequest, FollowUpResult, ShardStorage

# The columns of `regressions` that a bisection needs.
_REGRESSION_COLUMNS = (
    *("run_id", "finding", "case_id", "model", "metric"),
    *("last_good_run", "first_bad_run", "torch_changed"),
)


def follow_up_request(project: Project, run_id: str, kind: FollowUpKind) -> FollowUpRequest | None:
    """Return the request to confirm a run's suspects or bisect its new regressions, or None if it has none."""
    if kind == "confirm":
        rows = find_suspects(project.home, run_id)
        earlier_runs = {row["good_run"] for row in rows}
    else:
        rows = [{name: row[name] for name in _REGRESSION_COLUMNS} for row in new_regressions(project.home, run_id)]
        earlier_runs = {row[name] for row in rows for name in ("last_good_run", "first_bad_run")}
    if not rows:
        return None
    whole = [each for each in {run_id, *earlier_runs} if not project.home.rescued(each).exists()]
    journals = {each: project.home.journal(each).read_bytes() for each in whole}
    reports_url = os.environ.get(REPORTS_URL_VARIABLE)
    return FollowUpRequest(folder=project.folder, reports_url=reports_url, rows=rows, journals=journals)


@contextlib.contextmanager
def received_follow_up(
    project: Project, config: Config, run_id: str, kind: FollowUpKind
) -> Iterator[tuple[Home, list[Row]]]:
    """On a worker, yield a home to work in and the request's rows. Afterwards send back what was measured."""
    storage, key = ShardStorage(config.workers, project.folder), f"{run_id}/{kind}"
    request = storage.fetch_request(run_id, key, FollowUpRequest, key)
    if request.reports_url:
        os.environ[REPORTS_URL_VARIABLE] = request.reports_url
    with heartbeats(storage, key, config.workers):
        home = _home_with_journals(request, project)
        size_before = home.journal(run_id).stat().st_size
        try:
            yield home, request.rows
        finally:
            added = (record for record, _ in journal.read(home.journal(run_id), size_before))
            new_runs = [path.stem for path in home.journals.glob("*.jsonl") if path.stem not in request.journals]
            result = FollowUpResult(
                confirmations=[record for record in added if isinstance(record, Confirmation)],
                journals={each: home.journal(each).read_bytes() for each in new_runs},
                artifacts={each: read_files(home.artifacts(each)) for each in new_runs},
            )
            storage.send(f"{key}/{RESULT}", result)
            shutil.rmtree(home.path, ignore_errors=True)


def store_follow_up(home: Home, run_id: str, result: FollowUpResult) -> list[str]:
    """Add what a worker measured to the home. Return the ids of its experiments."""
    run_ids = [each for each in result.journals if each == Path(each).name and not home.journal(each).exists()]
    for each in run_ids:
        write_files(home.artifacts(each), result.artifacts[each])
        home.journal(each).write_bytes(result.journals[each])
    if result.confirmations:
        journal.append(home.journal(run_id), *result.confirmations)
    publish(home)
    roles = {each: RunJournal.of(home, each).role for each in run_ids}
    bases = {each: role for each, role in roles.items() if role and role.base_run is None}
    for each in (each for each, role in bases.items() if role.kind == "bisect"):
        write_bug_reports(home, each)  # again, since only this home has the diagnoses' scripts
    return list(bases)


def _home_with_journals(request: FollowUpRequest, project: Project) -> Home:
    home = Home(owner.scratch_folder() / "follow-up")
    home.journals.mkdir(parents=True)
    for run_id, content in request.journals.items():
        first_line, _, rest = content.partition(b"\n")
        started = RunStarted.model_validate_json(first_line)
        plan = with_this_machines_paths(started.plan, request.folder, project)
        first_line = started.model_copy(update={"plan": plan}).model_dump_json().encode()
        home.journal(Path(run_id).name).write_bytes(first_line + b"\n" + rest)
    publish(home)
    return home
