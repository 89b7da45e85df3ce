"""Note the values that go through a graph, so that any step's inputs can be made again."""

import contextlib
from pathlib import Path
from typing import Any

import torch

from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.conversion import TensorConverter
from compilewatch.engine.graphs.graph import GraphRun, TensorInfo
from compilewatch.engine.graphs.printing import Unprintable, literal
from compilewatch.engine.internals.tensor_kinds import has_plain_storage

_MAX_SAVED_BYTES = 1 << 30  # for one run of a graph; the tensors after that are replaced by random ones


class ValueLog:
    """The values of one run of a graph. Create it where that run starts."""

    def __init__(self, device_type: str) -> None:
        self.values: dict[str, TensorInfo | str] = {}
        self._tensors: dict[str, torch.Tensor] = {}
        self._device_type, self._trains, self._saved_bytes = device_type, torch.is_grad_enabled(), 0
        self._copy_input = TensorConverter("cpu", copy=True)  # one for all inputs, so that they still share memory

    def add(self, name: str, value: Any, *, is_input: bool) -> None:
        if not isinstance(value, torch.Tensor):
            with contextlib.suppress(Unprintable):
                self.values[name] = literal(value, {})
            return
        is_plain = type(value) in (torch.Tensor, torch.nn.Parameter) and address(value) is not None
        if not (is_plain or not value.numel()) or value.is_quantized or value.is_conj() or value.is_neg():
            return
        self.values[name] = TensorInfo(
            shape=tuple(value.shape),
            strides=value.stride(),
            offset=int(value.storage_offset()),
            dtype=str(value.dtype),
            device=value.device.type,
            requires_grad=value.requires_grad and self._trains,
            is_leaf=value.is_leaf,
            is_parameter=isinstance(value, torch.nn.Parameter),
            storage=f"{address(value)} {value.dtype}" if is_input else None,
            bounds=_bounds(value),
        )
        self._saved_bytes += value.untyped_storage().nbytes()
        if self._saved_bytes <= _MAX_SAVED_BYTES:
            copy = self._copy_input if is_input else TensorConverter("cpu", copy=True)
            self._tensors[name] = copy(value.detach())

    def contexts(self) -> tuple[str, ...]:
        """Return the `with` items that a step needs if it runs now."""
        contexts = ["torch.no_grad()"] if self._trains and not torch.is_grad_enabled() else []
        if torch.is_autocast_enabled(self._device_type):
            contexts.append(f'torch.autocast("{self._device_type}", {torch.get_autocast_dtype(self._device_type)})')
        return tuple(contexts)

    def save(self, call: int, file: Path) -> GraphRun:
        torch.save(self._tensors, file)
        return GraphRun(call, self.values, file)


def address(value: Any) -> int | None:
    """Return a number that is equal for tensors that share memory."""
    return int(value.untyped_storage().data_ptr()) if has_plain_storage(value) else None


def _bounds(tensor: torch.Tensor) -> tuple[float, float]:
    values = to_dense_cpu(tensor.detach())
    values = values[values.isfinite()] if values.is_floating_point() else values.long()
    return (values.min().item(), values.max().item()) if values.numel() else (0, 0)
