"""Confirming and bisecting in a nightly on many machines. Each is sent to the class of workers that saw the change."""

from typing import Any

from prefect import State, flow, task
from prefect.cache_policies import NO_CACHE

from compilewatch.experiments.confirmation import Suspects
from compilewatch.flows.bisect import bisect_regressions
from compilewatch.flows.confirm import confirm_suspects
from compilewatch.planning.config_file import load_config
from compilewatch.report.formats import write_html_report
from compilewatch.service import ui
from compilewatch.service.flow_process import load_project
from compilewatch.workers.follow_up import received_follow_up
from compilewatch.workers.sharded_run import ShardedRun
from compilewatch.workers.storage import FollowUpKind


@flow(name="follow-up", persist_result=False)
def follow_up(run_id: str, kind: FollowUpKind) -> State[Any]:
    """On a worker, confirm a nightly's suspects or bisect its new regressions."""
    project, progress = load_project(), ui.logged_progress()
    config = load_config(project.config_file, {})
    with received_follow_up(project, config, run_id, kind) as (home, rows):
        if kind == "confirm":
            confirm_suspects(Suspects(home, run_id, config, progress, rows=rows))
        else:
            bisect_regressions(home, rows, config, progress)
    return ui.final_state()


@task(cache_policy=NO_CACHE, task_run_name="{kind} on workers")
def follow_up_on_workers(sharded: ShardedRun, kind: FollowUpKind) -> None:
    """Submit a follow-up for each run that needs one, and store what the workers measure."""
    for experiment in sharded.follow_up(kind):
        write_html_report(sharded.home, experiment, sharded.progress)
