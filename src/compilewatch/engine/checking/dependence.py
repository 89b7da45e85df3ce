"""Find out whether a model's results depend on its inputs. If they do not, agreeing with eager may prove nothing."""

import math
import weakref
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from compilewatch.engine.checking.error_norms import error_norms
from compilewatch.engine.checking.snapshot import Snapshot
from compilewatch.engine.internals.dispatch import InsteadOfEachOperator
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.subjects.subject import Call
from compilewatch.engine.tensors import Function, tensors_in

_ROUNDINGS = 4  # a change of this many roundings of the values is never counted
# By how much a result must change, in units of eager's rounding error. In eager it must stand well clear of that error.
# Float64 has far less of its own, and so shows even a dependence that eager's rounding nearly hides.
_CHANGE_IN_EAGER, _CHANGE_IN_FLOAT64 = 10, 0.01


def results_vary(eager: Sequence[Snapshot], rounding: dict[str, float], float64: Iterable[Snapshot]) -> bool:
    """Return whether an output or a gradient changes from call to call by more than rounding.

    `rounding` has the root mean square of eager's error in the first call. `float64` is read only if that leaves doubt.
    """
    noise = {name: _CHANGE_IN_EAGER * error for name, error in rounding.items()}
    # A result that is only noise may happen to be exactly zero in the first call, which hides its rounding error.
    zeros = {name: math.inf for name, value in _results(eager[0]).items() if _is_float(value) and not value.any()}
    if _any_changes(eager, noise | zeros):
        return True
    # Float64 has noise too, so it has no say if eager's results are exactly the same in every call.
    if not _any_changes(eager, {}, roundings=0):
        return False
    if len(exact := list(float64)) < len(eager):
        return _any_changes(eager, noise)
    noise = defaultdict(float)
    for rounded, unrounded in zip(map(_results, eager), map(_results, exact), strict=True):
        for name, value in rounded.items():
            if _is_float(value) and getattr(unrounded.get(name), "shape", None) == value.shape:
                noise[name] = max(noise[name], _CHANGE_IN_FLOAT64 * error_norms(value, unrounded[name]).rms)
    return _any_changes(exact, noise)


def _results(snapshot: Snapshot) -> dict[str, Any]:
    return {name: each.value for name, each in snapshot.values.items() if each.role in ("output", "gradient")}


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _any_changes(snapshots: Sequence[Snapshot], noise: dict[str, float], roundings: int = _ROUNDINGS) -> bool:
    first, *later = map(_results, snapshots)
    values = (item for results in later for item in results.items())
    return any(_differ(value, first.get(name), noise.get(name, 0), roundings) for name, value in values)


def _differ(value: Any, first: Any, noise: float, roundings: int) -> bool:
    if not (isinstance(value, torch.Tensor) and isinstance(first, torch.Tensor)):
        return type(value) is not type(first) or value != first
    if value.shape != first.shape:  # a larger batch of zeros is no more telling than a small one
        value = torch.cat([value.flatten(), first.flatten()])
        first = value[:1].expand_as(value)
    if not value.is_floating_point():
        return not value.equal(first)
    distance = error_norms(value, first)
    if not distance.all_finite and not all(test(value).equal(test(first)) for test in (torch.isfinite, torch.isposinf)):
        return True
    return distance.rms > noise and distance.relative > roundings * torch.finfo(value.dtype).eps


def computes_outputs_from_inputs(call: Call, names: set[str] | None) -> bool:
    """Make the call, and return whether operators pass these inputs' values on to an output. None means any input.

    A model that returns a mask or a table of positions uses only its inputs' shapes, so a constant is all there is to
    check. If the values are used and the output is still constant, that computation is hidden from the check.
    """

    def storages(value: object) -> list[torch.UntypedStorage]:
        return [each.untyped_storage() for each in tensors_in(value) if has_plain_storage(each)]

    inputs = call.state()["input"]
    from_inputs = weakref.WeakSet(storages([each for name, each in inputs.items() if names is None or name in names]))

    def follow(name: str, operator: Function, args: Any, kwargs: Any) -> Any:
        results = operator(*args, **kwargs)
        takes_only_shape = name.endswith("_like") or name.startswith("new_")
        if not takes_only_shape and not from_inputs.isdisjoint(storages((args, kwargs))):
            from_inputs.update(storages(results))
        return results

    with InsteadOfEachOperator(follow):
        outputs = call.run()
    return not from_inputs.isdisjoint(storages(outputs))
