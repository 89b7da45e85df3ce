"""Judge the results of one call that has already run, eagerly and compiled."""

from collections.abc import Callable
from functools import partial

import torch

from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.snapshot import exact_mismatches, take_snapshot
from compilewatch.engine.checking.tensor_comparison import TensorComparison
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.devices import device_of, get_device
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.subjects.subject import Subject, results_as_calls
from compilewatch.engine.tensors import State


def judge_results(
    compiled: State, eager: State, rerun: Callable[..., State], device: torch.device | None = None
) -> Verdict:
    """Return the accuracy rule's verdict. Each `State` has values by role, such as "output" or "gradient", and name.

    `rerun(float64=...)` runs the call eagerly again, from the same state and with the same random numbers. It is called
    only if something looks wrong, often under a dispatch mode that adds jitter. It may raise: the rule then does
    without that evidence. The generators are left alone. Give the `device` if the values have been moved from it.
    """
    if plainly_agree(eager, compiled):
        return Verdict("pass", compared=frozenset(role for role, values in eager.items() if values))
    subject = Subject(
        eager=partial(results_as_calls, partial(rerun, float64=False)),
        float64=partial(results_as_calls, partial(rerun, float64=True)),
        compiled=partial(results_as_calls, lambda: compiled),
        device=get_device(device.type) if device else device_of([eager, compiled]),
        first_eager=partial(results_as_calls, lambda: eager),
        sets_own_seeds=True,
        name_call=None,
    )
    try:
        return AccuracyChecker(subject).check()
    except Aborted as failure:  # both sides have run, so the fault is ours
        return Verdict("inconclusive", str(failure), doubt="own_fault")


def plainly_agree(eager: State, compiled: State) -> bool:
    """Apply the rule's first step, which needs no further evidence. It ignores aliasing."""
    expected, actual = take_snapshot(eager, {}), take_snapshot(compiled, {})
    if any(each.kind != "aliasing" for each in exact_mismatches(1, expected, actual)):
        return False
    for name, saved in expected.values.items():
        other = actual.values[name].value
        if (
            torch.is_tensor(other)
            and not saved.equals(other)
            and TensorComparison(saved.value, other, saved.role).fault()
        ):
            return False
    return True
