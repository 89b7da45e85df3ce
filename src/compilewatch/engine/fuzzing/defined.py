"""Refuse a program whose behaviour torch leaves undefined, since a difference in that is no fault."""

from typing import Any

import torch

from compilewatch.engine.checking.snapshot import share_elements
from compilewatch.engine.internals.dispatch import InsteadOfEachOperator
from compilewatch.engine.internals.operators import leaves_of, written_tensors
from compilewatch.engine.internals.tracing import write_count


class Undefined(Exception):
    """An operator was called in a way whose result depends on the implementation."""


def refusing_undefined() -> InsteadOfEachOperator:
    """Return a context in which such a call raises `Undefined`."""
    return InsteadOfEachOperator(_run_if_defined)


def _run_if_defined(name: str, operator: Any, args: Any, kwargs: Any) -> Any:
    written = [each for each in written_tensors(operator, args, kwargs) if each is not None]
    read = [each for each in leaves_of((args, kwargs)) if isinstance(each, torch.Tensor)]
    for target in written:  # once only, since it may be an operand too
        del read[[*map(id, read)].index(id(target))]
    is_elementwise = torch.Tag.pointwise in operator.tags or name == "copy_"
    for index, target in enumerate(written):
        if _overlaps_itself(target):
            raise Undefined(f"{name} writes twice to one element")
        for source in (*read, *written[:index]):
            if _overlap(target, source) and not (is_elementwise and _lie_alike(target, source)):
                raise Undefined(f"{name} writes to memory that it reads")
    if isinstance(kwargs.get("value"), float) and not args[0].is_floating_point():
        raise Undefined(f"{name} needs an integer for a tensor of integers")
    if name in ("arange", "linspace") and kwargs.get("dtype") == torch.uint8 and min(args[:2]) < 0:
        raise Undefined(f"{name} converts a negative number to uint8")
    shapes = [each.shape for each in written]
    results = operator(*args, **kwargs)
    if "out" in kwargs and shapes != [each.shape for each in written]:
        raise Undefined(f"{name} resizes its output")
    if isinstance(results, torch.Tensor) and not (results.is_floating_point() or results.dtype == torch.bool):
        converted = read if name in ("_to_copy", "copy_") or "dtype" in kwargs or "scatter" in name else []
        if not all(_fits(each, results.dtype) for each in converted if each.is_floating_point()):
            raise Undefined(f"{name} converts a float that is out of range")
    return results


def is_written_despite_overlap(tensor: torch.Tensor) -> bool:
    """Return whether this is an expanded tensor, or the like, to some view of which a program has written."""
    return bool(write_count(tensor)) and _overlaps_itself(tensor)


def _overlaps_itself(tensor: torch.Tensor) -> bool:
    if tensor.is_contiguous():
        return False
    size = tensor.untyped_storage().nbytes() // tensor.element_size()
    places = torch.arange(size).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    return bool(places.unique().numel() < tensor.numel())


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr() and share_elements(a, b)


def _lie_alike(a: torch.Tensor, b: torch.Tensor) -> bool:
    return (a.data_ptr(), a.dtype, a.shape, a.stride()) == (b.data_ptr(), b.dtype, b.shape, b.stride())


def _fits(values: torch.Tensor, dtype: torch.dtype) -> bool:
    if dtype.is_complex:
        return True
    limits = torch.iinfo(dtype)
    return bool(((values.double() >= limits.min) & (values.double() <= limits.max)).all())
