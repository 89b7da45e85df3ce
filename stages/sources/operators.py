"""One of torch's operators, applied to several of torch's own samples in one graph."""

import functools
from typing import Any

import torch

from compilewatch.engine.conversion import TensorConverter
from compilewatch.engine.cotangents import differentiable_outputs
from compilewatch.engine.internals.operator_samples import dtype_for, operator_infos, samples_of
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.tensors import Function, Inputs, named_inputs, tensors_in

_MOST_SAMPLES = 6


def build(target: str, options: dict[str, Any], trains: bool, device: str, **_: Any) -> tuple[Any, ...]:
    operator, samples = _operator_and_samples(target, options.get("dtype"), trains, device)

    def apply_to(sample: Inputs) -> Any:  # if one sample breaks the graph, Dynamo compiles this for each of the others
        return operator(*sample[0], **sample[1])

    def apply(**samples: Inputs) -> dict[str, Any]:
        return {name: apply_to(sample) for name, sample in samples.items()}

    return apply, (), {name: _copy_of(sample) for name, sample in samples.items()}, {}


@functools.cache
def _operator_and_samples(name: str, wanted: str | None, trains: bool, device: str) -> tuple[Function, dict[str, Any]]:
    """Choose the samples that differ the most from each other. One that eager refuses is left out."""
    if (info := operator_infos().get(name)) is None:
        raise Aborted("skipped", f"torch {torch.__version__} has no samples for an operator {name!r}")
    if (dtype := dtype_for(info, wanted, device)) is None:
        raise Aborted("skipped", f"it does not take {wanted or 'the usual dtypes'} on {device}")
    samples = samples_of(info, dtype, device, trains=trains)
    left = {number: _features_of(sample) for number, sample in enumerate(samples) if _is_dense(sample)}
    chosen, seen = dict[int, Inputs](), set[object]()
    while left and len(chosen) < _MOST_SAMPLES:
        number = max(left, key=lambda each: len(left[each] - seen))
        if chosen and left[number] <= seen:
            break
        features = left.pop(number)
        without_gradients = _copy_of(samples[number], with_gradients=False)
        for sample in (samples[number], without_gradients):  # eig, for one, refuses most gradients of its outputs
            if _works_in_eager(info.op, _copy_of(sample)):
                chosen[number], seen = sample, seen | features
                break
    if not chosen:
        raise Aborted("skipped", "it has no sample with dense tensors that eager accepts")
    return info.op, {f"sample_{number}": chosen[number] for number in sorted(chosen)}


def _is_dense(sample: Inputs) -> bool:
    """Dynamo leaves a sparse tensor to eager."""
    return all(each.layout == torch.strided for each in tensors_in(sample))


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


def _copy_of(sample: Any, *, with_gradients: bool = True) -> Any:
    convert = TensorConverter(copy=True)

    def copy(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return convert(value.detach()).requires_grad_(value.requires_grad and with_gradients)
        if isinstance(value, dict):
            return {key: copy(each) for key, each in value.items()}
        return type(value)(map(copy, value)) if type(value) in (tuple, list) else value

    return copy(sample)


def _works_in_eager(operator: Function, sample: Inputs) -> bool:
    try:
        roots = list(differentiable_outputs(operator(*sample[0], **sample[1])).values())
        torch.autograd.backward(roots, [torch.ones_like(root) for root in roots])
    except Exception:
        return False
    return True
