"""Remember the calls in which a function was compiled, and find how a later call's state differs from theirs.

Compiled code can depend on such a call: it may have kept one of its values, or have been made for two shapes.
"""

import collections
import copy
import types
from collections.abc import Iterator
from typing import Any

import torch

from compilewatch.engine.internals.replay import is_dynamos_attribute
from compilewatch.engine.replay.copier import Copier
from compilewatch.engine.replay.recording import Recording
from compilewatch.engine.scripts.saved_state import Absent, Slot, slots_in

_KEPT_BYTES = 1 << 20  # of one call's tensors; of the others, only the shape is kept
_KEPT_BYTES_EACH = 1 << 17
_PLAIN = (type(None), bool, int, float, complex, str, bytes, set, frozenset, torch.dtype, torch.device, torch.Size)


class EarlierCall:
    """A small copy of a recording. It keeps none of the program's tensors alive."""

    def __init__(self, recording: Recording) -> None:
        self._bytes_left = _KEPT_BYTES
        copier = Copier(self._copy_tensor)
        self.roots = {name: copier.copy(value, name) for name, value in recording.roots.items()}
        self.shared = {key: copier.copy(value, name.path) for key, (name, value) in recording.shared_values.items()}

    def _copy_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        if torch.nn.parameter.is_lazy(tensor):  # it has no shape yet
            return copy.deepcopy(tensor)
        size = tensor.numel() * tensor.element_size()
        is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
        if is_plain and not tensor.is_nested and size <= min(_KEPT_BYTES_EACH, self._bytes_left):
            self._bytes_left -= size
            kept = tensor.detach().clone()
        else:
            kept = torch.empty(() if tensor.is_nested else tensor.shape, dtype=tensor.dtype, device="meta")
        if type(tensor) is torch.nn.Parameter:
            return torch.nn.Parameter(kept, tensor.requires_grad)
        return kept.requires_grad_() if tensor.requires_grad and not kept.is_inference() else kept


def differences(slot: Slot, earlier: Any, now: Any, seen: set[int]) -> Iterator[tuple[Slot, Any]]:
    """Yield the innermost places in and under `slot` whose value was different, each with its earlier value."""
    if earlier is now or (isinstance(slot.key, str) and is_dynamos_attribute(slot.key)):
        return
    if not _is_alike(earlier, now):
        if not isinstance(slot.owner, tuple | types.MethodType):
            yield slot, _with_present_items(earlier, now)
        return
    if id(now) in seen or isinstance(now, torch.Tensor):
        return
    seen.add(id(now))
    old, new = slots_in(earlier, slot.path), slots_in(now, slot.path)
    if isinstance(
        now, dict | types.FunctionType
    ):  # by position: each call has its own cells, and keys that are tensors
        pairs = [(second, first.get()) for first, second in zip(old, new, strict=True)]
    else:
        pairs = [(each, Slot(earlier, each.key, "").get()) for each in new]
        pairs += [(Slot(now, each.key, each.path), each.get()) for each in old if _is_missing(now, each)]
    for inner, value in pairs:
        yield from differences(inner, value, inner.get(), seen)


def _is_missing(now: Any, earlier: Slot) -> bool:
    return Slot(now, earlier.key, "").get() is Absent


def _is_alike(earlier: Any, now: Any) -> bool:
    """Return whether two values are equal, apart from what their own slots hold."""
    if isinstance(earlier, torch.Tensor) and isinstance(now, torch.Tensor):
        if torch.nn.parameter.is_lazy(earlier):  # the call gave it its first values
            return True
        if now.is_nested or (earlier.shape, earlier.dtype) != (now.shape, now.dtype):
            return bool(now.is_nested)
        return bool(earlier.is_meta or (earlier.device == now.device and earlier.equal(now)))
    if type(earlier) is not type(now) or isinstance(now, type | types.ModuleType):
        return earlier is now
    if type(now) in _PLAIN:
        return repr(earlier) == repr(now)
    if isinstance(now, tuple):  # it can only be replaced whole
        return len(earlier) == len(now) and all(map(_is_alike, earlier, now))
    if isinstance(now, dict):
        return len(earlier) == len(now) and all(map(_is_alike_key, earlier, now))
    if isinstance(now, list | collections.deque):
        return len(earlier) == len(now)
    if isinstance(now, types.FunctionType | types.MethodType):
        return earlier.__code__ is now.__code__
    return not isinstance(now, types.BuiltinFunctionType) or earlier.__name__ == now.__name__


def _is_alike_key(earlier: Any, now: Any) -> bool:
    return type(now) not in _PLAIN or _is_alike(earlier, now)


def _with_present_items(earlier: Any, now: Any) -> Any:
    """Return an earlier dict with today's objects under the keys that are still there, such as a module's children."""
    if type(earlier) is type(now) and type(now) in (dict, collections.OrderedDict):
        return type(now)((key, now.get(key, value)) for key, value in earlier.items())
    return earlier
