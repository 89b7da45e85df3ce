"""Run each program of a comparison on both sides, and store its counts and whether its numbers agree."""

import contextlib
import shutil
from functools import partial

from compilewatch.contract.experiments import RoundRequest
from compilewatch.contract.program_runs import RunOptions
from compilewatch.contract.records import Result
from compilewatch.contract.stages import WATCH
from compilewatch.execution.run import Run
from compilewatch.execution.running_stage import RunningStage
from compilewatch.execution.user_paths import with_user_paths
from compilewatch.experiments.programs.numbers import TRACED, NumbersComparison, Side, TracedRun
from compilewatch.watching.outcome import log_folder


def compare_programs(base: Run, head: Run) -> None:
    """Do the watch stage in both runs, for the programs that both can run."""
    runs: dict[Side, Run] = {"base": base, "head": head}
    case_ids = [
        each
        for each in head.journal.pending(WATCH)
        if not any(run.journal.skipped_result(WATCH, each) for run in runs.values())
    ]
    if not case_ids:
        return
    role = base.journal.role
    with contextlib.ExitStack() as running:
        stages = {side: running.enter_context(run.stage_for_rounds(WATCH, case_ids)) for side, run in runs.items()}
        for run in runs.values():
            run.progress.stage(WATCH, len(run.plan.stages[WATCH]), len(case_ids))
        for case_id in case_ids:
            firsts = []
            for side, run in runs.items():
                result, traced = _run_traced(run, stages[side], case_id, TRACED)
                run.record([result])  # at once, so that the counts are kept if the user stops the comparison
                firsts.append(traced)
            run_again, is_eager = partial(_run_again, runs, stages, case_id), bool(role and role.is_eager)
            numbers = NumbersComparison(case_id, firsts[0], firsts[1], run_again, is_against_eager=is_eager).result()
            hashes = {each.outcome.program and each.outcome.program.source_hash for each in firsts} - {None}
            is_expected = len(hashes) > 1 and bool(head.plan.cases[case_id].spec)
            head.journal.append(with_user_paths(numbers.model_copy(update={"is_expected": is_expected}), head.plan))


def _run_again(
    runs: dict[Side, Run], stages: dict[Side, RunningStage], case_id: str, side: Side, options: RunOptions, purpose: str
) -> TracedRun:
    runs[side].progress.say(f"  {runs[side].plan.cases[case_id].label}: once more, {purpose}")
    return _run_traced(runs[side], stages[side], case_id, options)[1]


def _run_traced(run: Run, stage: RunningStage, case_id: str, options: RunOptions) -> tuple[Result, TracedRun]:
    stage.request_round(RoundRequest(case_id=case_id, kind="all", program_run=options))
    result = stage.wait_for_round()
    folder = log_folder(run.home.artifacts(run.id), case_id, is_checked=options.checks)
    traced = TracedRun.read(result.outcome, folder)
    for file in folder.glob("*.trace"):  # it is large, and holds some of the program's data
        file.unlink()
    if not options.checks:
        shutil.rmtree(folder, ignore_errors=True)
    return result, traced
