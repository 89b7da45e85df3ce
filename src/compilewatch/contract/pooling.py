"""Combine the outcomes of the processes that timed one case."""

import statistics

from compilewatch.contract.config import TimingSettings
from compilewatch.contract.measurements import Outcome

_MEASURED_IN_EACH_PROCESS = ("first_token_ms", "eager_first_token_ms", "tokens_per_s", "eager_tokens_per_s")


def pool_processes(outcomes: list[Outcome], timing: TimingSettings, agrees_with: str | None = None) -> Outcome:
    """Return the first process's outcome, with the samples and warnings of all the processes."""
    performances = [outcome.performance for outcome in outcomes if outcome.performance]
    if not performances:  # a watched program has no samples
        return outcomes[0]
    # A comparison has stored the unpaired samples with its rounds.
    processes = [samples.model_copy(update={"unpaired_ms": []}) for each in performances for samples in each.processes]
    warnings = [each.warning for each in performances]
    if recompiles := sum(each.recompiles for each in processes):
        warnings.append(f"Dynamo compiled again {recompiles} times during timing")
    disturbances = [each.disturbed for each in processes if each.disturbed]
    if disturbances and len(processes) - len(disturbances) < timing.min_processes:
        warnings.append(f"the machine was not quiet: {disturbances[-1]}")
    update: dict[str, object] = {
        "processes": processes,
        "agrees_with": agrees_with,
        "warning": "; ".join(dict.fromkeys(filter(None, warnings))) or None,
    }
    for name in _MEASURED_IN_EACH_PROCESS:
        if values := [value for each in performances if (value := getattr(each, name))]:
            update[name] = statistics.median(values)
    return outcomes[0].model_copy(update={"performance": performances[0].model_copy(update=update)})
