"""Copy tensors with their strides, their gradients and the memory that they share."""

import copy
import gc
import weakref
from pathlib import Path

import torch

from compilewatch.engine.internals import replay
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.replay.refusal import CannotCheck

# Of a larger storage, such as a whole dataset, only the part that a small view covers is copied.
_ALWAYS_WHOLE_BYTES = 16 << 20
# A check holds the recording, a replay's copy of it, that replay's gradients, and their float64 versions.
_COPIES_PER_CHECK = 8
_live_copies: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()


def collect_leftover_copies() -> None:
    """Free the copies of finished checks, if they are large. A copy of a module that refers to itself lingers."""
    if sum(storage.nbytes() for storage in _live_copies) > _ALWAYS_WHOLE_BYTES:
        gc.collect()


class TensorCopier:
    """Makes copies that are cut off from the program's autograd graph. With `float64`, floats are converted."""

    def __init__(self, *, float64: bool = False) -> None:
        self._float64 = float64
        self._spans: dict[tuple[int, torch.dtype], list[tuple[range, torch.Tensor]]] = {}  # by storage and dtype
        self._bytes, self._limit = 0, dict[torch.device, int]()
        self.copies: list[torch.Tensor] = []

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        with replay.below_all_modes(tensor):
            result = self._copy_values(tensor).requires_grad_(tensor.requires_grad)
            if type(tensor) is torch.nn.Parameter:
                result = torch.nn.Parameter(result, tensor.requires_grad)
            if tensor.is_leaf and tensor.grad is not None:
                result.grad = self._copy_values(tensor.grad)
            if not tensor.is_leaf:  # a leaf could not be changed in place
                result = replay.as_intermediate(result)
        self.copies.append(result)
        return result

    def _copy_values(self, tensor: torch.Tensor) -> torch.Tensor:
        dtype = torch.float64 if self._float64 and tensor.is_floating_point() else tensor.dtype
        if not has_plain_storage(tensor) or tensor.is_quantized or tensor.is_conj() or tensor.is_neg():
            self._count(tensor.numel() * dtype.itemsize, tensor.device)
            if type(tensor) in (torch.Tensor, torch.nn.Parameter):
                return tensor.detach().clone().to(dtype)
            return copy.deepcopy(tensor.detach())
        start = int(tensor.storage_offset())
        end = start + 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        span, values = self._copy_span(tensor, range(start, end), dtype)
        result = torch.empty(0, dtype=dtype, device=tensor.device)
        return result.set_(values.untyped_storage(), start - span.start, tensor.shape, tensor.stride())

    def _copy_span(self, tensor: torch.Tensor, needed: range, dtype: torch.dtype) -> tuple[range, torch.Tensor]:
        """Return a copy of some of the storage's elements, among them the `needed` ones, and which they are."""
        storage = tensor.untyped_storage()
        spans = self._spans.setdefault((storage.data_ptr(), tensor.dtype), [])
        for span, values in spans:
            if span.start <= needed.start and needed.stop <= span.stop:
                return span, values
            if span.start < needed.stop and needed.start < span.stop:
                raise CannotCheck("it takes overlapping parts of a large tensor")
        whole = range(storage.nbytes() // tensor.element_size())
        if needed.stop > whole.stop:
            raise CannotCheck("the memory of one of its tensors has been released, as FSDP does")
        span = whole if storage.nbytes() <= _ALWAYS_WHOLE_BYTES or 2 * len(needed) > len(whole) else needed
        self._count(len(span) * dtype.itemsize, tensor.device)
        spans.append((span, tensor.detach().as_strided([len(span)], [1], span.start).to(dtype, copy=True)))
        _live_copies.add(spans[-1][1].untyped_storage())
        return spans[-1]

    def _count(self, size: int, device: torch.device) -> None:
        self._bytes += size
        if self._bytes > _ALWAYS_WHOLE_BYTES:
            if device not in self._limit:
                self._limit[device] = _free_bytes(device) // (2 if self._float64 else _COPIES_PER_CHECK)
            if self._bytes > self._limit[device]:
                raise CannotCheck("there is too little free memory to copy its tensors")


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    available = int(Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0]) * 1024
    limit, used = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory.current")
    has_limit = limit.exists() and limit.read_text().strip().isdecimal()
    return min(available, int(limit.read_text()) - int(used.read_text())) if has_limit else available
