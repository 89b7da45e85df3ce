"""The bisect flow: find the first torch version or git commit in which a metric changed."""

import math
import time
from typing import Any

from prefect import State, flow

from compilewatch.contract.config import Config
from compilewatch.contract.errors import CompilewatchError, ResumableError
from compilewatch.contract.experiments import BisectStep
from compilewatch.contract.home import Home
from compilewatch.experiments.bisection import Bisection
from compilewatch.experiments.explanation import step_times
from compilewatch.experiments.from_regression import bisection_of
from compilewatch.flows.compare import experiment_in_progress, profile_cases, run_timed_stages, run_untimed_stages
from compilewatch.report.progress import Progress
from compilewatch.service import ui
from compilewatch.store.select import Row


@ui.hide_arguments
@flow(name="bisect", validate_parameters=False, persist_result=False)
def bisect(search: Bisection, deadline: float | None = None) -> State[Any]:
    """Find what differs between the good and the bad end, then halve the range until `deadline` (time.monotonic)."""
    deadline = deadline or math.inf
    with experiment_in_progress(search.ends):
        if _compare_the_ends(search):
            _narrow_down(search, deadline)
        search.record_result()
    return ui.final_state()


def bisect_regressions(home: Home, regressions: list[Row], config: Config, progress: Progress) -> None:
    """Bisect these regressions in order, each as a subflow, until time runs out."""
    deadline = time.monotonic() + 60 * config.nightly.bisect_minutes
    for regression in regressions:
        if time.monotonic() >= deadline:
            return
        try:
            with ui.prefect_errors():
                bisect(bisection_of(home, regression, config, progress), deadline)
        except ResumableError:
            raise
        except CompilewatchError as error:
            progress.say(f"{regression['model']} could not be bisected: {error}")


def _narrow_down(search: Bisection, deadline: float) -> None:
    while time.monotonic() < deadline:
        if (rank := search.next_rank()) is not None:
            ui.set_progress_bar(0.5 + 0.5 * search.fraction_done)
            search.record(search.earlier_verdict(rank) or _measure_version(search, rank))
        elif steps := search.boundary_to_confirm():
            search.record_again(_measure_version(search, steps[0].rank))
        else:
            return


def _compare_the_ends(search: Bisection) -> bool:
    """Choose the case and metric to bisect. Return False if nothing differs."""
    with search.ends.head.in_progress():
        pair = search.ends.pair_with(search.ends.head)
        run_untimed_stages(pair)
        if search.needs_timing(pair):
            run_timed_stages(pair, None if search.is_only_for_exact_metrics else search.ends_need_more_rounds)
        changes = pair.changes()
        target = search.find_target(changes)
        for run in pair.runs:
            if target and target.needs_profiles:
                profile_cases(run, [target.case_id])
            run.skip_remaining("the bisection did not need it")
    return search.choose_target(changes)


def _measure_version(search: Bisection, rank: int) -> BisectStep:
    """Compare one version with the good end. A version that cannot be installed is skipped."""
    try:
        run = search.new_run(rank)
        with run.in_progress():
            pair = search.ends.pair_with(run)
            run_untimed_stages(pair)
            run_timed_stages(pair, None if search.target.is_exact else search.target.needs_more_rounds)
            changes = pair.changes()
            if search.target.needs_profiles and step_times(changes, search.target.case_id)[0]:
                profile_cases(run, [search.target.case_id])
    except ResumableError:
        raise
    except CompilewatchError as error:
        return search.skipped(rank, f"it cannot be installed or started: {str(error).splitlines()[0][:300]}")
    return search.judge(rank, run.id, changes)
