"""Time a case in one fresh process after another, until the interval is tight or the budget is spent."""

from collections.abc import Callable
from functools import partial

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Samples
from compilewatch.contract.records import Outcome
from compilewatch.stages.isolation.task import Driver, Task
from compilewatch.stages.performance.interval import is_enough


def in_fresh_processes(measure: Callable[[bool], Outcome], case: Case, job: Job, budget: float | None = None) -> Driver:
    """`measure(is_first)` runs in the child, and returns a `performance` with one process, or a failure.

    The first process's outcome comes back, with the samples and warnings of all.
    """
    timing = job.config.timing.model_copy(update={"budget": budget} if budget else {})
    first: Outcome | None = None
    processes: list[Samples] = []
    warnings: list[str | None] = []
    spent = longest = 0.0
    while not is_enough(processes, spent, timing):
        if len(processes) >= timing.min_processes and spent + 2 * longest > case.timeout:
            break  # a further process is a refinement, and not worth a timeout
        ended = yield Task(partial(measure, first is None), case.timeout - spent)
        if ended.outcome.status != "pass" or ended.outcome.performance is None:
            return ended.outcome
        first = first or ended.outcome
        processes += ended.outcome.performance.processes
        warnings.append(ended.outcome.performance.warning)
        spent, longest = spent + ended.charged, max(longest, ended.charged)

    assert first and first.performance
    if recompiles := sum(each.recompiles for each in processes):
        warnings.append(f"Dynamo compiled again {recompiles} times during timing")
    disturbances = [each.disturbed for each in processes if each.disturbed]
    if disturbances and len(processes) - len(disturbances) < timing.min_processes:
        warnings.append(f"the machine was not quiet: {disturbances[-1]}")
    update = {"processes": processes, "warning": "; ".join(dict.fromkeys(filter(None, warnings))) or None}
    return first.model_copy(update={"performance": first.performance.model_copy(update=update)})
