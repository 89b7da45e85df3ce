"""Copy everything that can be observed after a call to the CPU, and compare what must match exactly."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import torch

from compilewatch.engine.checking.sketch import sketch_tensor
from compilewatch.engine.checking.verdict import Kind
from compilewatch.engine.internals.tensor_kinds import (
    dtype_name,
    has_plain_storage,
    is_zero_tensor,
    without_subclass,
    wrapped_tensors,
)
from compilewatch.engine.tensors import State

EARLIER_OUTPUT = "earlier output"  # the role of the previous call's outputs, which are checked for aliasing only
_MAX_DENSE_ELEMENTS = 1 << 24  # a larger sparse tensor is not made dense
_FOLDED_ELEMENTS = 1 << 18  # it is added up into a vector of about this length instead
_MAX_PARAMETERS_IN_FULL = 1 << 22  # in training, a larger model's weights and gradients are kept as sketches


@dataclass(frozen=True)
class SavedValue:
    role: str  # output, input, buffer, parameter or gradient
    value: Any  # a dense real tensor, its sketch, or a plain value
    type: str
    strides: tuple[int, ...] | None = None  # of the dimensions longer than 1
    sketched_shape: torch.Size | None = None  # the tensor's own shape, if `value` is its sketch

    @property
    def shape(self) -> torch.Size:
        return self.sketched_shape or self.value.shape

    def equals(self, tensor: torch.Tensor) -> bool:
        saved = self.value
        return saved is tensor or (torch.is_tensor(saved) and saved.dtype == tensor.dtype and saved.equal(tensor))


@dataclass(frozen=True)
class Snapshot:
    values: dict[str, SavedValue]  # by name
    aliases: set[tuple[str, str]]  # pairs of names whose memory overlaps


class ValueKey(NamedTuple):
    """Identifies one value after one call."""

    call: int  # counted from 1
    name: str


class ExactMismatch(NamedTuple):
    key: ValueKey
    kind: Kind
    detail: str
    value: Any = None  # the compiled run's, if it is a plain one


def take_snapshot(state: State, earlier: Mapping[str, SavedValue], *, may_sketch: bool = False) -> Snapshot:
    """Copy the state. A tensor that still equals its `earlier` copy shares it, so that weights are copied only once."""
    weights = state.get("parameter", {}) if may_sketch and "gradient" in state else {}
    is_large = sum(each.numel() for each in weights.values()) > _MAX_PARAMETERS_IN_FULL
    saved = {
        name: _save(role, value, earlier.get(name), sketched=is_large and name.removesuffix(".grad") in weights)
        for role, values in state.items()
        if role != EARLIER_OUTPUT
        for name, value in values.items()
    }
    return Snapshot(saved, _find_aliases(state))


def exact_mismatches(call: int, expected: Snapshot, actual: Snapshot) -> Iterator[ExactMismatch]:
    """Yield each difference from eager's snapshot in structure, dtypes, shapes, aliasing and plain values."""
    for name in sorted(expected.values.keys() ^ actual.values.keys()):
        where = "eager" if name in expected.values else "the compiled run"
        yield ExactMismatch(ValueKey(call, name), "structure", f"{name} exists only in {where}")
    for name, eager in expected.values.items():
        other, key = actual.values.get(name), ValueKey(call, name)
        if other is None:
            continue
        are_tensors = isinstance(eager.value, torch.Tensor) and isinstance(other.value, torch.Tensor)
        if are_tensors and other.shape != eager.shape:
            detail = f"{name} has shape {[*other.shape]}, and {[*eager.shape]} in eager"
            yield ExactMismatch(key, "shape", detail)
        elif eager.role == "gradient" and (eager.value is None) != (other.value is None):
            where = "in eager" if eager.value is None else "when compiled"
            yield ExactMismatch(key, "gradient", f"{name} is None only {where}")
        elif other.type != eager.type:
            kind: Kind = "dtype" if are_tensors else "structure"
            yield ExactMismatch(key, kind, f"{name} is {other.type}, and {eager.type} in eager")
        elif not are_tensors and other.value != eager.value:
            detail = f"{name} is {other.value!r:.200}, and {eager.value!r:.200} in eager"
            yield ExactMismatch(key, "values", detail, other.value)
    for first, second in sorted(expected.aliases ^ actual.aliases):
        where = "in eager" if (first, second) in expected.aliases else "when compiled"
        yield ExactMismatch(ValueKey(call, second), "aliasing", f"{first} and {second} share memory only {where}")


def to_dense_cpu(tensor: torch.Tensor) -> torch.Tensor:
    """Return the values of any kind of tensor as a plain real tensor on the CPU.

    Complex numbers become a last dimension of two. A meta tensor, which has no values, gets a last dimension of zero.
    """
    if tensor.is_nested:
        return torch.cat([to_dense_cpu(part).flatten() for part in tensor.detach().unbind()] or [torch.empty(0)])
    if parts := wrapped_tensors(tensor):
        dense = [to_dense_cpu(part) for part in parts]
        return dense[0] if len(dense) == 1 else torch.cat([part.flatten() for part in dense])
    tensor = without_subclass(tensor)
    if tensor.is_meta:
        return torch.empty((*tensor.shape, 0), device="cpu")
    if is_zero_tensor(tensor):
        tensor = torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu")
    elif tensor.is_quantized:
        tensor = tensor.dequantize()
    elif tensor.layout != torch.strided:
        tensor = (
            tensor.to_dense() if tensor.is_mkldnn or tensor.numel() <= _MAX_DENSE_ELEMENTS else _fold_sparse(tensor)
        )
    tensor = tensor.cpu().resolve_conj().resolve_neg()
    if "float4" in str(tensor.dtype):
        return tensor.view(torch.uint8)  # two values are packed in each byte, and nothing converts them
    if tensor.is_floating_point() and tensor.element_size() == 1:
        return tensor.bfloat16()  # float8 has almost no CPU operators
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _fold_sparse(sparse: torch.Tensor) -> torch.Tensor:
    """Return a vector to which each stored value of a huge sparse tensor is added, at a place given by its index."""
    sparse = sparse.to_sparse_coo().coalesce()
    indices, values = sparse.indices(), sparse.values()
    rows, places = max(1, _FOLDED_ELEMENTS // values.shape[1:].numel()) | 1, torch.zeros_like(indices[0])
    for index, size in zip(indices, sparse.shape, strict=False):
        places = (places * size + index) % rows
    return values.new_zeros(rows, *values.shape[1:]).index_add_(0, places, values)


def _save(role: str, value: Any, earlier: SavedValue | None, *, sketched: bool) -> SavedValue:
    if isinstance(value, float | complex):
        # A Python number usually comes from a float32 tensor's `item()`, and is no more precise than that.
        return SavedValue(role, to_dense_cpu(torch.tensor(value)).float(), type(value).__name__)
    if isinstance(value, int) and abs(value) < 2**63:
        return SavedValue(role, torch.tensor(value), type(value).__name__)
    if not isinstance(value, torch.Tensor):
        return SavedValue(role, value, type(value).__name__)
    dense = to_dense_cpu(value)
    sketched_shape, dense = (dense.shape, sketch_tensor(dense)) if sketched else (None, dense)
    copy = earlier.value if earlier and earlier.equals(dense) else dense.clone(memory_format=torch.contiguous_format)
    strides = strides_of(value) if has_plain_storage(value) else None
    return SavedValue(role, copy, f"{dtype_name(value.dtype)} on {value.device.type}", strides, sketched_shape)


def strides_of(tensor: torch.Tensor) -> tuple[int, ...]:
    """Return the strides that matter, which are those of the dimensions longer than 1."""
    return tuple(stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1)


def _find_aliases(state: State) -> set[tuple[str, str]]:
    by_storage = defaultdict(list)
    for role, values in state.items():
        for name, value in values.items():
            if role != "gradient" and has_plain_storage(value):
                by_storage[value.untyped_storage().data_ptr()].append((name, role, value))
    return {
        (first, second)
        for sharing in by_storage.values()
        for (first, role_a, a), (second, role_b, b) in combinations(sorted(sharing, key=lambda each: each[0]), 2)
        if {role_a, role_b} != {EARLIER_OUTPUT} and share_elements(a, b)
    }


def share_elements(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Return whether two views of one storage share an element. If they do not, they cannot affect each other."""
    if a.data_ptr() == b.data_ptr() or a.element_size() != b.element_size():
        return True
    marks = torch.zeros(a.untyped_storage().nbytes() // a.element_size(), dtype=torch.bool, device="cpu")
    marks.as_strided(a.shape, a.stride(), a.storage_offset()).fill_(True)
    return bool(marks.as_strided(b.shape, b.stride(), b.storage_offset()).any())
