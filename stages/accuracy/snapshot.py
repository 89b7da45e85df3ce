"""Everything observable after one call, copied to the CPU."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import torch

State = Mapping[str, Mapping[str, Any]]  # by role (input, buffer, parameter, gradient), then by name


@dataclass(frozen=True)
class Leaf:
    role: str
    value: Any  # a dense real tensor, or a plain value
    type: str
    strides: tuple[int, ...] | None = None  # of the dimensions longer than 1


@dataclass(frozen=True)
class Snapshot:
    leaves: dict[str, Leaf]
    aliases: set[tuple[str, str]]  # pairs of names whose memory overlaps


def take(state: State, earlier: Mapping[str, Leaf]) -> Snapshot:
    """Tensors that still equal their `earlier` copy share it, so that weights are not copied for every call."""
    found = {
        name: _leaf(role, value, earlier.get(name))
        for role, values in state.items()
        if role != "earlier output"
        for name, value in values.items()
    }
    return Snapshot(found, _aliases(state))


def _leaf(role: str, value: Any, earlier: Leaf | None) -> Leaf:
    if isinstance(value, float | complex):
        # A Python number is usually a float32 tensor's item, and no more exact than that.
        return Leaf(role, dense(torch.tensor(value)).float(), type(value).__name__)
    if isinstance(value, int) and abs(value) < 2**63:
        return Leaf(role, torch.tensor(value), type(value).__name__)
    if not isinstance(value, torch.Tensor):
        return Leaf(role, value, type(value).__name__)
    values = dense(value.detach())
    same = earlier and isinstance(earlier.value, torch.Tensor) and is_same(values, earlier.value)
    copy = earlier.value if earlier and same else values.clone(memory_format=torch.contiguous_format)
    strides = tuple(s for s, n in zip(value.stride(), value.shape, strict=True) if n > 1) if _is_plain(value) else None
    return Leaf(role, copy, f"{str(value.dtype).removeprefix('torch.')} on {value.device.type}", strides)


def is_same(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a is b or (a.dtype == b.dtype and torch.equal(a, b))


def dense(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_nested:
        tensor = torch.cat([part.flatten() for part in tensor.unbind()])
    elif tensor.is_quantized:
        tensor = tensor.dequantize()
    elif tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    tensor = tensor.cpu().resolve_conj()
    if tensor.is_floating_point() and tensor.element_size() == 1:
        return tensor.bfloat16()  # float8 has next to no CPU operators
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _is_plain(value: object) -> bool:
    if not isinstance(value, torch.Tensor) or type(value) not in (torch.Tensor, torch.nn.Parameter):
        return False
    return value.layout == torch.strided and not value.is_nested and value.numel() > 0


def _aliases(state: State) -> set[tuple[str, str]]:
    by_storage = defaultdict(list)
    for role, values in state.items():
        for name, value in values.items():
            if role != "gradient" and _is_plain(value):
                by_storage[value.untyped_storage().data_ptr()].append((name, role, value))
    return {
        (first, second)
        for sharing in by_storage.values()
        for (first, role_a, a), (second, role_b, b) in combinations(sorted(sharing, key=lambda each: each[0]), 2)
        if {role_a, role_b} != {"earlier output"} and _overlap(a, b)
    }


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Two parts of one allocation that share no element cannot affect each other."""
    if a.data_ptr() == b.data_ptr() or a.element_size() != b.element_size():
        return True
    marks = torch.zeros(a.untyped_storage().nbytes() // a.element_size(), dtype=torch.bool, device="cpu")
    marks.as_strided(a.shape, a.stride(), a.storage_offset()).fill_(True)
    return bool(marks.as_strided(b.shape, b.stride(), b.storage_offset()).any())
