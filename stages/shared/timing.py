"""Time a case as the job asks: in one fresh process after another, until the speedup is precise enough."""

import math
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.config import TimingSettings
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import EarlierTiming, Outcome, Samples
from compilewatch.contract.pooling import pool_processes
from compilewatch.engine.devices import get_device
from compilewatch.engine.measuring.timing.pairs import TimingPlan, time_pairs
from compilewatch.engine.measuring.timing.ranks import time_pairs_on_ranks
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.engine.process.phases import COMPILED_PHASE, phase
from compilewatch.engine.ranks import rank_count
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.tensors import Function
from compilewatch.stages.isolation.placement import timing_cpus
from compilewatch.stages.isolation.protocol import CaseCoroutine

_T_975 = {1: 12.706, 2: 4.303, 3: 3.182}  # Student's t at 97.5%, by degrees of freedom; a series gives the others
_MAD_TO_MEDIAN_ERROR = 1.858  # times the median absolute deviation, over sqrt(n), is the standard error of a median
# How much slower than an earlier timing a short one may be. Only the speedup is free of the machine's own drift.
_SPEEDUP_TOLERANCE, _TIME_TOLERANCE = 0.04, 0.07


def time_steps(
    eager: Function, compiled: Function, job: Job, seconds: float = 0.25, *, fully_compiled: bool = False
) -> Samples:
    """Return this process's samples. If there are several ranks, all must call this."""
    timing = job.config.timing
    plan = TimingPlan(
        get_device(job.device),
        timing_cpus(job),
        min_pairs=math.ceil(timing.min_pairs / timing.min_processes),
        seconds=seconds,
        is_round=job.round_requests is not None,
        is_precise_round=job.is_precise_round,
    )
    time = time_pairs_on_ranks if rank_count() > 1 else time_pairs
    return Samples(**time(eager, compiled, plan, fully_compiled=fully_compiled))


def time_against(baseline: Model, model: Model, job: Job, folder: Path) -> Samples:
    """Time one model compiled against another's eager step."""
    eager, compiled = baseline.new_workload(), model.new_workload(model.compiler(folder))
    with phase("timing", "error", COMPILED_PHASE):
        compiled.step()
        return time_steps(eager.step, compiled.step, job)


def time_in_fresh_processes(
    measure: Callable[[bool], Outcome], case: Case, job: Job, budget: float | None = None
) -> CaseCoroutine:
    """Call `measure(is_first_process)` in each process, and return the pooled outcome, or the first failure."""
    timing = job.config.timing.model_copy(update={"budget": budget} if budget else {})
    outcomes: list[Outcome] = []
    processes: list[Samples] = []
    spent = longest = 0.0
    while not has_enough_processes(processes, spent, timing):
        earlier = job.earlier_timings.get(case.id)
        if earlier and 0 < len(processes) < timing.min_processes and is_no_slower(processes, earlier):
            return pool_processes(outcomes, timing, agrees_with=earlier.run_id)
        if len(processes) >= timing.min_processes and spent + 2 * longest > case.timeout:
            break  # a little more precision is not worth the risk of a timeout
        result = yield ProcessSpec(partial(measure, not outcomes), case.timeout - spent)
        if result.outcome.status != "pass" or result.outcome.performance is None:
            return result.outcome
        outcomes.append(result.outcome)
        processes += result.outcome.performance.processes
        spent, longest = spent + result.charged_seconds, max(longest, result.charged_seconds)
    return pool_processes(outcomes, timing)


def has_enough_processes(processes: list[Samples], seconds: float, timing: TimingSettings) -> bool:
    """Return whether to stop. A disturbed process is repeated, up to a limit for machines that are never quiet."""
    quiet = [each for each in processes if not each.disturbed]
    if len(quiet) < timing.min_processes:
        return len(processes) >= 2 * timing.min_processes
    return seconds >= timing.budget or half_width(quiet) <= timing.precision


def is_no_slower(processes: list[Samples], earlier: EarlierTiming) -> bool:
    """Return whether these few processes give no reason to think that the case has slowed down."""
    if any(each.disturbed or each.recompiles for each in processes):
        return False
    speedup = math.exp(statistics.mean(each.log_speedup for each in processes))
    compiled_ms = statistics.mean(statistics.median(each.compiled_ms) for each in processes)
    return (
        earlier.speedup / speedup < 1 + _SPEEDUP_TOLERANCE and compiled_ms / earlier.compiled_ms < 1 + _TIME_TOLERANCE
    )


def half_width(processes: list[Samples]) -> float:
    """Return half the width of the 95% interval of log(speedup). The `speedups` view computes the same in SQL."""
    ratios, medians = [each.log_ratios for each in processes], [each.log_speedup for each in processes]
    variances_within = [
        (_MAD_TO_MEDIAN_ERROR * statistics.median(abs(ratio - median) for ratio in each)) ** 2 / len(each)
        for each, median in zip(ratios, medians, strict=True)
    ]
    variance = max(statistics.variance(medians), statistics.mean(variances_within))
    return t_975(len(processes) - 1) * math.sqrt(variance / len(processes))


def t_975(n: int) -> float:
    """Return the 97.5% quantile of Student's t with `n` degrees of freedom."""
    return _T_975.get(n) or 1.95996 + 2.37227 / n + 2.8225 / n**2 + 2.5558 / n**3 + 1.5895 / n**4
