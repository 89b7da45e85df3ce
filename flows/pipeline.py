"""The Prefect flow: a task for each stage."""

from concurrent.futures import Future
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE

from compilewatch.contract.errors import InfrastructureError
from compilewatch.contract.names import Stage
from compilewatch.flows.run import Run

RETRY_DELAYS = [1.0, 10.0]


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

    pipeline()


def _is_infrastructure(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), InfrastructureError)
