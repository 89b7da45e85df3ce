"""The compare flow: measure the same cases in two environments, the base and the head."""

import contextlib
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from prefect import State, flow

from compilewatch.contract.metrics import DIVERGENCES
from compilewatch.contract.stages import PROFILE, TIMED_STAGES, WATCH, Stage
from compilewatch.execution.run import Run, log_failure
from compilewatch.experiments.experiment import Experiment
from compilewatch.experiments.explanation import cases_to_explain, explain, step_times
from compilewatch.experiments.pair import RunPair
from compilewatch.experiments.programs.runs import compare_programs
from compilewatch.experiments.stopping import NeedsMoreRounds, is_undecided
from compilewatch.flows.pipeline import STAGE_TASKS, task_with_retries
from compilewatch.report.wording import change_words, label
from compilewatch.service import ui


@ui.hide_arguments
@flow(name="compare", validate_parameters=False, persist_result=False)
def compare(experiment: Experiment) -> State[Any]:
    """Report what is worse in the head than in the base."""
    resolution = experiment.plan.config.compare.resolution
    measure_both(experiment, partial(is_undecided, resolution=resolution))
    return ui.final_state()


def measure_both(experiment: Experiment, needs_more_rounds: NeedsMoreRounds, deadline: float = math.inf) -> None:
    """Run every stage in the base and in the head, and publish the report."""
    with experiment_in_progress(experiment), experiment.head.in_progress():
        pair = experiment.pair_with(experiment.head)
        run_untimed_stages(pair, compares_numbers=experiment.kind == "compare")
        _report_exact_changes(pair, is_gate=experiment.is_gate)
        if not experiment.times_programs:
            pair.leave_untimed(pair.plan.stages.get(WATCH, []))
        run_timed_stages(pair, needs_more_rounds, deadline)
        changes = pair.changes()
        # Those that the user asked to profile are explained whatever their verdict.
        asked = [each for each in pair.plan.stages.get(PROFILE, []) if step_times(changes, each)[0]]
        if case_ids := asked or cases_to_explain(changes):
            for run in pair.runs:
                profile_cases(run, case_ids)
            run_ids = [run.id for run in pair.runs]
            explanations = [explain(experiment.home, each, run_ids, step_times(changes, each)) for each in case_ids]
            experiment.base.journal.append(*explanations)


@task_with_retries
def profile_cases(run: Run, case_ids: list[str]) -> None:
    """Profile the cases that got slower, so that the slowdown can be traced to its lines."""
    run.run_extra_stage(PROFILE, case_ids)


@contextlib.contextmanager
def experiment_in_progress(experiment: Experiment) -> Iterator[None]:
    """Keep the base run in progress during the block, and publish the experiment's report after it."""
    ui.set_flow_run_name(experiment.id)
    with ui.report_at_end(experiment.home, experiment.id, experiment.progress), experiment.base.in_progress():
        yield
    ui.set_progress_bar(1)


def _report_exact_changes(pair: RunPair, *, is_gate: bool) -> None:
    """Say now what is already known to be worse. A wrong program is not timed, nor one that has failed the gate."""
    worse = [row for row in pair.changes() if row["verdict"] == "worse"]
    for row in worse:
        pair.progress.say(f"worse: {label(row)}: {change_words(row)}")
    is_settled = [row for row in worse if row["metric"] == DIVERGENCES or (is_gate and row["stage"] == WATCH)]
    pair.leave_untimed(row["case_id"] for row in is_settled)


@task_with_retries
def _compare_programs(pair: RunPair) -> None:
    with log_failure(pair.progress, WATCH):
        compare_programs(*pair.runs)


def run_untimed_stages(pair: RunPair, *, compares_numbers: bool = False) -> None:
    """Run each stage that does not measure time, first in the base and then in the head.

    A program is run once here too, which gives its status and its counts.
    """
    for number, stage in enumerate(pair.plan.stages):
        if stage == WATCH and compares_numbers:
            _compare_programs.with_options(name="programs on both sides")(pair)
        for run in pair.runs:
            if (stage == WATCH or stage not in TIMED_STAGES) and (run.journal.pending(stage) or run.has_early_start):
                _run_stage(run, stage)
        ui.set_progress_bar(0.5 * number / len(pair.plan.stages))


def run_timed_stages(pair: RunPair, needs_more_rounds: NeedsMoreRounds | None, deadline: float = math.inf) -> None:
    """Time the two runs in alternating rounds. After `deadline` (time.monotonic), only the minimum rounds are run.

    Without `needs_more_rounds` each run does the stage once, which is enough for statuses and counts.
    """
    for stage in [each for each in TIMED_STAGES if each in pair.plan.stages]:
        if needs_more_rounds and pair.cases_to_time(stage):
            _time_in_rounds.with_options(name=f"{stage} in rounds")(pair, stage, needs_more_rounds, deadline)
        for run in pair.runs:  # a case that only one of the two can run is timed there alone
            if run.journal.pending(stage):
                _run_stage(run, stage)


@task_with_retries
def _time_in_rounds(pair: RunPair, stage: Stage, needs_more_rounds: NeedsMoreRounds, deadline: float) -> None:
    with log_failure(pair.progress, f"{stage} in rounds"):
        pair.time_in_rounds(stage, needs_more_rounds, deadline)


def _run_stage(run: Run, stage: Stage) -> None:
    assert run.journal.role
    STAGE_TASKS[stage].with_options(name=f"{stage} of {run.journal.role.label}")(run)
