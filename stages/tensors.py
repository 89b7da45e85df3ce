"""Helpers on tensors that a repro script needs too. It copies them, so they use only torch and each other."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any

import torch


def leaves(value: Any, name: str, within: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each tensor and plain value in a structure, with its path. Of other objects, only the tensors count."""
    if value is None or isinstance(value, torch.Tensor | bool | int | float | complex | str | bytes):
        yield name, value
    elif type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        yield name, torch.from_numpy(value.copy()) if value.ndim and value.dtype.kind in "biufc" else value.tolist()
    elif id(value) in within or callable(value) or isinstance(value, type(torch)):
        return
    elif isinstance(value, set | frozenset):
        yield name, str(sorted(map(repr, value)))
    elif isinstance(value, Mapping | list | tuple) or type(value).__name__ == "deque":
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(item, f"{name}[{key!r}]", (*within, id(value)))
    else:
        for key in [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]:
            for path, leaf in leaves(getattr(value, key, None), f"{name}.{key}", (*within, id(value))):
                if isinstance(leaf, torch.Tensor) or is_dataclass(value):
                    yield path, leaf


def cotangent(name: str, output: torch.Tensor) -> torch.Tensor:
    """Random, because a plain sum hides gradient faults, and the same in every floating-point type."""
    generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
    values = torch.randn(output.shape, generator=generator, dtype=torch.float32)
    return ((values * 16).round() / 16).to(output.device, output.dtype)


def roll_an_input(inputs: Any) -> None:
    """Rotate one input in place, so that a stale result shows. Its range of values and its layout stay."""
    for _, tensor in leaves(inputs, "input"):
        if isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided and not tensor.is_nested:
            for dim in reversed(range(tensor.dim())):
                rolled = tensor.detach().roll(1, dim)
                if 0 not in tensor.stride() and not torch.equal(rolled, tensor):
                    tensor.data.copy_(rolled)
                    return


def map_tensors(change: Any, value: Any, done: dict[int, Any]) -> Any:
    """Change each tensor in nested tuples, lists and dicts. A tensor that appears twice stays one tensor."""
    if isinstance(value, torch.Tensor):
        if id(value) not in done:
            new = change(value)
            done[id(value)] = new if new is value else new.detach().requires_grad_(value.requires_grad)
        return done[id(value)]
    if isinstance(value, tuple | list):
        items = [map_tensors(change, item, done) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, dict) or isinstance(getattr(value, "data", None), dict):
        for key in list(value):
            value[key] = map_tensors(change, value[key], done)
    return value


def batch_size_of(inputs: Any) -> int | None:
    tensors = (leaf for _, leaf in leaves(inputs, "input") if isinstance(leaf, torch.Tensor))
    return next((tensor.size(0) for tensor in tensors if tensor.dim()), None)


def with_batch_size(inputs: Any, size: int) -> Any:
    """Repeat or cut the rows of each input whose first dimension is the batch."""
    old = batch_size_of(inputs)
    args, kwargs = inputs

    def resize(tensor: torch.Tensor) -> torch.Tensor:
        return tensor[torch.arange(size) % old] if old and tensor.dim() and tensor.size(0) == old else tensor

    return map_tensors(resize, (args, dict(kwargs)), {})


def place(model: Any, inputs: Any, device: str, dtype: torch.dtype | None, channels_last: bool) -> Any:
    """Move a model in place, and return its inputs moved likewise. What is already right is left as it is."""

    def move(tensor: torch.Tensor) -> torch.Tensor:
        tensor = tensor.to(device, dtype if tensor.is_floating_point() else None)
        return tensor.to(memory_format=torch.channels_last) if channels_last and tensor.dim() == 4 else tensor

    if isinstance(model, torch.nn.Module):
        model._apply(move)  # `to(dtype)` would make complex buffers real
        for module in model.modules():
            for key, attribute in vars(module).items():
                if isinstance(attribute, torch.Tensor):
                    vars(module)[key] = move(attribute)
    return map_tensors(move, inputs, {})
