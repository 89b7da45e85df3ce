"""Give a replay tensors of its own, with the originals' strides and with the memory that they share."""

import contextlib
import copy
import gc
import weakref
from collections.abc import Callable
from typing import Any

import torch

from compilewatch.engine.internals import autograd, replay
from compilewatch.engine.internals.tensor_kinds import has_plain_storage, only_overrides_functions
from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.refusal import CannotCheck, Unavailable

# Of a larger storage, such as a whole dataset, only the part that a small view covers is copied.
_ALWAYS_WHOLE_BYTES = 16 << 20
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_CHECKSUM_ROW = 1021  # odd, so that the same change to each element of a row cannot add up to an overflow's 0
_live_copies: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()


class LeftoverCopies:
    """Frees the copies of finished checks, if they are large. A copy of a module that refers to itself lingers."""

    def __init__(self) -> None:
        self._in_use = 0  # bytes that the last collection could not free, such as those that wait for a backward pass

    def are_large(self) -> bool:
        live = _live_bytes()
        self._in_use = min(self._in_use, live)
        return live > self._in_use + _ALWAYS_WHOLE_BYTES

    def collect(self) -> None:
        gc.collect()  # with torch imported, this takes a fifth of a second
        self._in_use = _live_bytes()


def _live_bytes() -> int:
    return sum(storage.nbytes() for storage in _live_copies)


class BorrowedTensor:
    """One of the program's tensors that a recording reads in place. It can tell whether the values have changed."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor, self._bytes = tensor.detach(), tensor.untyped_storage().nbytes()
        self._checksum = self._add_up()

    def is_unchanged(self) -> bool:
        # The version counter would not do: it misses changes through `.data`, and those that a kernel makes.
        with replay.below_all_modes(self._tensor):
            return self._tensor.untyped_storage().nbytes() == self._bytes and self._add_up().equal(self._checksum)

    def _add_up(self) -> torch.Tensor:
        """Return a sum of the bits of each row of the memory. One sum of all would miss values that have moved."""
        values = torch.view_as_real(self._tensor) if self._tensor.is_complex() else self._tensor
        integers, span = _INTEGERS[values.element_size()], len(_elements_of(values))
        flat = (values.as_strided([span], [1]) if span <= values.numel() else values.reshape(-1)).view(integers)
        whole = len(flat) - len(flat) % _CHECKSUM_ROW
        return torch.cat([flat[:whole].view(-1, _CHECKSUM_ROW).sum(1, dtype=integers), flat[whole:]])


class TensorCopier:
    """Makes tensors that are cut off from the program's autograd graph.

    Where `may_share(tensor, bytes copied so far)` agrees, the new tensor uses the original's memory, and the caller
    must keep it from being changed. With `float64`, the floats that are copied are converted.
    """

    def __init__(
        self,
        memory: MemoryLimit,
        may_share: Callable[[torch.Tensor, int], bool],
        *,
        with_gradients: bool,
        float64: bool = False,
    ) -> None:
        self._memory, self._may_share, self._with_gradients, self._float64 = memory, may_share, with_gradients, float64
        self._spans: dict[tuple[int | None, torch.dtype], list[tuple[range, torch.Tensor]]] = {}  # by storage and dtype
        self._is_shared: dict[int | None, bool] = {}  # by the original's storage
        self.shared: list[torch.Tensor] = []
        self.shared_storages: set[int | None] = set()
        self.own_storages: set[int | None] = set()
        self.recorded_dtypes: dict[int | None, torch.dtype] = {}  # by a result's storage
        self._copied_bytes = 0
        self.left_out_gradients = False
        self.leaves: dict[int, torch.Tensor] = {}  # by a result's id: the tensor in which its gradient ends up

    def __call__(self, tensor: torch.Tensor) -> Any:
        try:
            with replay.below_all_modes(tensor):
                return self._copy(tensor)
        except _Released:
            return Unavailable("tensor whose memory has been released")

    def _copy(self, tensor: torch.Tensor) -> torch.Tensor:
        result = self._copy_values(tensor).requires_grad_(tensor.requires_grad)
        if type(tensor) is torch.nn.Parameter:
            result = torch.nn.Parameter(result, tensor.requires_grad)
        elif isinstance(tensor, torch.nn.Parameter):
            vars(result)["_is_param"] = True  # that is how a subclass says so
        if tensor.is_leaf and tensor.grad is not None:
            if self._with_gradients:
                result.grad = self._copy_values(tensor.grad)
            else:
                self.left_out_gradients = True
        leaf = result
        if not tensor.is_leaf:  # a leaf could not be changed in place
            result = replay.as_intermediate(result)
        if (tangent := replay.tangent_of(tensor)) is not None:
            with torch.enable_grad():
                result = torch.autograd.forward_ad.make_dual(result, self._copy_values(tangent))
        self.leaves[id(result)] = leaf
        return result

    def _copy_values(self, tensor: torch.Tensor) -> torch.Tensor:
        tensor = replay.when_ready(tensor)
        if (wrapper := replay.rewrap(tensor, self._copy_values)) is not None:
            return wrapper
        if only_overrides_functions(tensor):
            subclass = replay.as_subclass(self._copy_values(tensor.detach()), type(tensor))
            vars(subclass).update(copy.deepcopy(vars(tensor)))
            return subclass
        dtype = torch.float64 if self._float64 and tensor.is_floating_point() else tensor.dtype
        if not has_plain_storage(tensor) or tensor.is_quantized or tensor.is_conj() or tensor.is_neg():
            self._count(tensor.numel() * dtype.itemsize, tensor.device)
            is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
            result: torch.Tensor = tensor.detach().clone().to(dtype) if is_plain else copy.deepcopy(tensor.detach())
            self.own_storages.add(replay.storage_id(result))
            return result
        needed = _elements_of(tensor)
        storage = _storage_holding(tensor, needed.stop)
        if self._is_shared.setdefault(replay.storage_id(tensor), self._may_share(tensor, self._copied_bytes)):
            dtype, offset = tensor.dtype, needed.start
        else:
            span, values = self._copy_span(tensor, needed, dtype)
            storage, offset = values.untyped_storage(), needed.start - span.start
        # Outside inference mode, eager refuses to change an inference tensor, or to save it for a backward pass.
        is_inference = type(tensor) is torch.Tensor and tensor.is_inference() and not tensor.requires_grad
        with torch.inference_mode() if is_inference else contextlib.nullcontext():
            result = torch.empty(0, dtype=dtype, device=tensor.device)
            result.set_(storage, offset, tensor.shape, tensor.stride())
        self.recorded_dtypes[replay.storage_id(result)] = tensor.dtype
        if self._is_shared[replay.storage_id(tensor)]:
            self.shared.append(result)
            self.shared_storages.add(replay.storage_id(result))
        return result

    def _copy_span(self, tensor: torch.Tensor, needed: range, dtype: torch.dtype) -> tuple[range, torch.Tensor]:
        """Return a copy of some of the storage's elements, among them the `needed` ones, and which they are."""
        storage = tensor.untyped_storage()
        spans = self._spans.setdefault((replay.storage_id(tensor), tensor.dtype), [])
        for span, values in spans:
            if span.start <= needed.start and needed.stop <= span.stop:
                return span, values
            if span.start < needed.stop and needed.start < span.stop:
                raise CannotCheck("it takes overlapping parts of a large tensor")
        whole = range(storage.nbytes() // tensor.element_size())
        span = whole if storage.nbytes() <= _ALWAYS_WHOLE_BYTES or 2 * len(needed) > len(whole) else needed
        self._count(len(span) * dtype.itemsize, tensor.device)
        values = tensor.detach().as_strided([len(span)], [1], span.start).to(dtype, copy=True)
        spans.append((span, values))
        _live_copies.add(values.untyped_storage())
        self.own_storages.add(replay.storage_id(values))
        return span, values

    def _count(self, size: int, device: torch.device) -> None:
        self._copied_bytes += size
        self._memory.reserve(size, device)


class ChangeDetector:
    """Tells whether the program has changed a tensor in place since this was created, as autograd would."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor, self._version = tensor.detach(), autograd.version_of(tensor)
        if has_plain_storage(tensor):  # keep only the version counter, so that the program can free the memory
            self._tensor.data = tensor.new_empty(0)

    def has_changed(self) -> bool:
        return autograd.version_of(self._tensor) != self._version


def unless_released(value: Any) -> Any:
    """Return the value, or a text in place of a tensor without its memory. Reading that would kill the process."""
    try:
        if has_plain_storage(value):
            _storage_holding(value, _elements_of(value).stop)
    except _Released:
        return "a tensor whose memory has been released"
    return value


class _Released(Exception):
    """FSDP has freed a tensor's memory, or a later run of a CUDA graph has taken it over."""


def _elements_of(tensor: torch.Tensor) -> range:
    """Return the part of its storage that a tensor spans."""
    start = int(tensor.storage_offset())
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return range(start, start + 1 + sum((size - 1) * stride for size, stride in steps))


def _storage_holding(tensor: torch.Tensor, elements: int) -> torch.UntypedStorage:
    try:
        storage = tensor.untyped_storage()
    except RuntimeError as error:
        raise _Released from error
    if storage.nbytes() < elements * tensor.element_size():
        raise _Released
    return storage
