"""A timed case's outcome, from those of its processes."""

from compilewatch.contract.config import Timing
from compilewatch.contract.records import Outcome


def pooled(outcomes: list[Outcome], timing: Timing) -> Outcome:
    """The first process's outcome, with the samples and warnings of all."""
    performances = [outcome.performance for outcome in outcomes if outcome.performance]
    processes = [samples for each in performances for samples in each.processes]
    warnings = [each.warning for each in performances]
    if recompiles := sum(each.recompiles for each in processes):
        warnings.append(f"Dynamo compiled again {recompiles} times during timing")
    disturbances = [each.disturbed for each in processes if each.disturbed]
    if disturbances and len(processes) - len(disturbances) < timing.min_processes:
        warnings.append(f"the machine was not quiet: {disturbances[-1]}")
    update = {"processes": processes, "warning": "; ".join(dict.fromkeys(filter(None, warnings))) or None}
    return outcomes[0].model_copy(update={"performance": performances[0].model_copy(update=update)})
