"""One of torch's operators, applied to several of torch's own samples in one graph."""

import functools
from typing import Any

import torch

from compilewatch.engine.conversion import TensorConverter
from compilewatch.engine.cotangents import differentiable_outputs
from compilewatch.engine.internals.operator_samples import dtype_for, operator_infos, samples_of
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.tensors import Function, Inputs, map_tensors, named_inputs, tensors_in

_MOST_SAMPLES = 6


def build(target: str, options: dict[str, Any], trains: bool, device: str, **_: Any) -> tuple[Any, ...]:
    operator, samples = _operator_and_samples(target, options.get("dtype"), trains, device)

    def apply(**samples: Inputs) -> dict[str, Any]:
        return {name: operator(*args, **kwargs) for name, (args, kwargs) in samples.items()}

    return apply, (), {name: _copy_of(sample) for name, sample in samples.items()}, {}


@functools.cache
def _operator_and_samples(name: str, wanted: str | None, trains: bool, device: str) -> tuple[Function, dict[str, Any]]:
    """Choose the samples that differ the most from each other. One that eager refuses is left out."""
    if (info := operator_infos().get(name)) is None:
        raise Aborted("skipped", f"torch {torch.__version__} has no samples for an operator {name!r}")
    if (dtype := dtype_for(info, wanted, device)) is None:
        raise Aborted("skipped", f"it does not take {wanted or 'the usual dtypes'} on {device}")
    samples = samples_of(info, dtype, device, trains=trains)
    left = {number: _features_of(sample) for number, sample in enumerate(samples)}
    chosen, seen = [], set[object]()
    while left and len(chosen) < _MOST_SAMPLES:
        number = max(left, key=lambda each: len(left[each] - seen))
        if chosen and left[number] <= seen:
            break
        features = left.pop(number)
        if _works_in_eager(info.op, _copy_of(samples[number])):
            chosen.append(number)
            seen |= features
    if not chosen:
        raise Aborted("skipped", "it has no sample with dense tensors that eager accepts")
    return info.op, {f"sample_{number}": samples[number] for number in sorted(chosen)}


def _features_of(sample: Inputs) -> set[object]:
    """Return what could send a sample down another path of the compiler: each setting, and each pair of them."""
    settings: list[object] = [len(sample[0]), *sample[1]]
    for name, value in named_inputs(sample).items():
        if isinstance(value, torch.Tensor):
            value = (value.dim(), min(value.numel(), 2), value.dtype)
        elif isinstance(value, int | float) and not isinstance(value, bool):
            value = (type(value), max(-1, min(2, value // 1)))
        settings.append((name, value))
    return {(first, second) for first in settings for second in settings}


def _copy_of(sample: Inputs) -> Any:
    convert = TensorConverter(copy=True)
    return map_tensors(
        lambda each: convert(each.detach()).requires_grad_(each.requires_grad), (sample[0], {**sample[1]})
    )


def _works_in_eager(operator: Function, sample: Inputs) -> bool:
    if any(each.layout != torch.strided for each in tensors_in(sample)):  # Dynamo leaves these to eager
        return False
    try:
        roots = list(differentiable_outputs(operator(*sample[0], **sample[1])).values())
        torch.autograd.backward(roots, [torch.ones_like(root) for root in roots])
    except Exception:
        return False
    return True
