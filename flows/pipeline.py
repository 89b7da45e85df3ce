"""The Prefect flow: a task for each stage."""

import contextlib
import time
from concurrent.futures import Future
from typing import Any

import httpx
from prefect import flow, get_client, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterName
from prefect.client.schemas.sorting import TaskRunSort
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler

from compilewatch.contract.errors import InfrastructureError
from compilewatch.contract.names import Stage
from compilewatch.flows.run import Run

RETRY_DELAYS = [1.0, 10.0]
_RECORDING_SECONDS = 10


def run_pipeline(run: Run, head_start: Future[None] | None = None) -> None:
    """`head_start` is a first attempt at the environment stage that is already under way."""
    started = [head_start] if head_start else []

    def through(stage: Stage) -> None:
        with run.progress.copied_to(get_run_logger().info):
            try:
                started.pop().result() if started else run.through(stage)
            except InfrastructureError as error:
                run.progress.say(f"{stage} failed: {str(error).splitlines()[0]}")
                raise

    # The run travels in the closure: Prefect would try to store and to search an argument.
    @flow(name="compilewatch", flow_run_name=run.ledger.run_id)
    def pipeline() -> None:
        for stage in run.ledger.plan.stages:
            task(
                name=stage,
                task_run_name=stage,
                cache_policy=NO_CACHE,
                retries=len(RETRY_DELAYS),
                retry_delay_seconds=RETRY_DELAYS,
                retry_condition_fn=_is_infrastructure,
            )(through)(stage)

    try:
        pipeline()
    finally:
        _wait_until_recorded(run.ledger.run_id)


def _wait_until_recorded(name: str) -> None:
    """Logs and the tasks' states reach the server in the background, and the server may be about to end."""
    deadline = time.monotonic() + _RECORDING_SECONDS
    ours = FlowRunFilter(name=FlowRunFilterName(any_=[name]))
    APILogHandler().flush()
    EventsWorker.drain_all(_RECORDING_SECONDS)
    with contextlib.suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            latest = client.read_task_runs(flow_run_filter=ours, sort=TaskRunSort.EXPECTED_START_TIME_DESC, limit=1)
            if all(each.state and each.state.is_final() for each in latest):
                return
            time.sleep(0.05)


def _is_infrastructure(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), InfrastructureError)
