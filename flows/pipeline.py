"""The main flow: take every case of a run through its stages, then publish the report.

A case is one model, kernel or program in one configuration. Each stage is one task. It runs its cases in a container or
a local process, and stores one result per case. A case that fails is a result like any other: it does not fail the
task, and the later stages that need that result skip the case.
"""

from typing import Any

from prefect import State, flow, runtime, task
from prefect.cache_policies import NO_CACHE

from compilewatch.contract.errors import InfrastructureError
from compilewatch.execution.run import Run
from compilewatch.service import ui


def _is_infrastructure_error(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), InfrastructureError)


# Retry when Docker, the package index or the disk fails. A retry runs only the cases that have no result yet.
task_with_retries = task(
    retries=2,
    retry_delay_seconds=[1.0, 10.0],
    retry_condition_fn=_is_infrastructure_error,
    cache_policy=NO_CACHE,
    task_run_name=lambda: str(runtime.task_run.task_name),  # without Prefect's random suffix
)


@task_with_retries
def environment(run: Run) -> None:
    """Build or reuse the image or virtual environment, and record its torch version and hardware."""
    run.run_stage("environment")


@task_with_retries
def load(run: Run) -> None:
    """Download and build each model, and run it once eagerly."""
    run.run_stage("load")


@task_with_retries
def recheck(run: Run) -> None:
    """In an incremental run, check and time each unchanged model briefly, and reuse its earlier verdicts."""
    run.recheck_unchanged()


@task_with_retries
def fuzz(run: Run) -> None:
    """Check generated programs for some minutes. Each fault that it finds goes on to the accuracy stage."""
    run.run_stage("fuzz")


@task_with_retries
def coverage(run: Run) -> None:
    """Count the operators that Dynamo captures, and list its graph breaks and recompiles."""
    run.run_stage("coverage")


@task_with_retries
def accuracy(run: Run) -> None:
    """Compile each model, and compare its results with eager's and with float64."""
    run.run_stage("accuracy")


@task_with_retries
def performance(run: Run) -> None:
    """Time compiled against eager, for the models that passed the accuracy check."""
    run.run_stage("performance")


@task_with_retries
def profile(run: Run) -> None:
    """Divide the time of each model's step among its source lines, eager and compiled."""
    run.run_stage("profile")


@task_with_retries
def tune(run: Run) -> None:
    """Search for the fastest way to compile each model that still passes the accuracy check."""
    run.run_stage("tune")


@task_with_retries
def cache(run: Run) -> None:
    """Rehearse a deployment: find out whether later processes get their graphs from the cache, and the right ones."""
    run.run_stage("cache")


@task_with_retries
def microbench(run: Run) -> None:
    """Check and time single kernels."""
    run.run_stage("microbench")


@task_with_retries
def exporters(run: Run) -> None:
    """Export each program with torch.export and ONNX, and compare the exported program with eager."""
    run.run_stage("exporters")


@task_with_retries
def watch(run: Run) -> None:
    """Run each of the user's own programs, and check its compiled calls against eager."""
    run.run_stage("watch")


@task_with_retries
def diagnose(run: Run) -> None:
    """For each model that failed the accuracy check, find the line at fault, a minimal script and a workaround."""
    run.run_stage("diagnose")


# In running order. contract/stages.py says which earlier stage each one needs.
STAGE_TASKS = {
    each.name: each
    for each in (
        *(environment, load, fuzz, coverage, accuracy, performance, watch, profile, tune),
        *(cache, microbench, exporters, diagnose),
    )
}


@ui.hide_arguments
@flow(name="compilewatch", validate_parameters=False, persist_result=False)
def pipeline(run: Run) -> State[Any]:
    """Measure a run and publish its report. The final state is Completed, or Regressed if something got worse."""
    with ui.report_at_end(run.home, run.id, run.progress):
        run_stages(run)
    return ui.final_state()


def run_stages(run: Run, flow_run_name: str | None = None) -> None:
    """Run the task of each stage that is in the run's plan. The nightly and shard flows call this too."""
    ui.set_flow_run_name(flow_run_name or run.id)
    run.on_progress = ui.set_progress_bar
    with run.in_progress():
        for stage in run.plan.stages:
            STAGE_TASKS[stage](run)
            if stage == "load" and run.plan.is_incremental:
                recheck(run)
    ui.set_progress_bar(1)
