"""Walk and resize the tensors in nested inputs and outputs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from types import ModuleType
from typing import Any

import torch

from compilewatch.engine.internals.tensor_kinds import (
    has_plain_storage,
    stored_values,
    without_subclass,
    wrapped_tensors,
)

Function = Callable[..., Any]
Inputs = tuple[tuple[Any, ...], dict[str, Any]]  # args and kwargs
State = dict[str, dict[str, Any]]  # by role (input, buffer, parameter or gradient), then by name


def named_leaves(value: Any, name: str, ancestors: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yield each tensor and plain value in a nested structure, with its path, such as `output['logits'][0]`.

    Of an object that is neither a container nor a dataclass, only the tensors are yielded. `ancestors` holds the ids of
    the enclosing objects, to stop at cycles.
    """
    if value is None or isinstance(value, torch.Tensor | bool | int | float | complex | str | bytes):
        yield name, value
    elif type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        yield name, value.tolist() if (tensor := array_as_tensor(value)) is None else tensor
    elif id(value) in ancestors or callable(value) or isinstance(value, ModuleType):
        return
    elif isinstance(value, set | frozenset):
        yield name, str(sorted(map(repr, value)))
    elif isinstance(value, Mapping | list | tuple) or type(value).__name__ == "deque":
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from named_leaves(item, f"{name}[{key!r}]", (*ancestors, id(value)))
    else:
        for key in [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]:
            for path, leaf in named_leaves(getattr(value, key, None), f"{name}.{key}", (*ancestors, id(value))):
                if isinstance(leaf, torch.Tensor) or is_dataclass(value):
                    yield path, leaf


def array_as_tensor(value: Any) -> torch.Tensor | None:
    """Return a copy of a NumPy array of numbers as a tensor, so that the accuracy rule can judge its rounding."""
    if (
        type(value).__module__ != "numpy"
        or not getattr(value, "ndim", None)
        or value.dtype.char not in "?bBhHiIlLqQefdFD"
    ):
        return None
    return torch.from_numpy(value.astype(f"{value.dtype.kind}{value.itemsize}", order="C"))  # in the native byte order


def named_inputs(inputs: Inputs) -> dict[str, Any]:
    """Return the leaves of a call's arguments, by paths such as `args[0]` and `kwargs['mask']`."""
    return dict([*named_leaves(inputs[0], "args"), *named_leaves(inputs[1], "kwargs")])


def tensors_in(value: Any) -> list[torch.Tensor]:
    """Return the tensors in a nested structure."""
    return [leaf for _, leaf in named_leaves(value, "") if isinstance(leaf, torch.Tensor)]


def storage_bytes(value: Any) -> int:
    """Return the memory that the tensors in a nested structure occupy. Shared storage counts once."""
    storages = [part.untyped_storage() for each in tensors_in(value) for part in plain_parts(each)]
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def plain_parts(tensor: torch.Tensor) -> list[torch.Tensor]:
    """Return views of the ordinary tensors that hold a tensor's values, such as a sparse tensor's list of them."""
    if parts := wrapped_tensors(tensor):
        return [plain for part in parts for plain in plain_parts(part)]
    tensor = without_subclass(tensor)
    if tensor.is_sparse:
        tensor = stored_values(tensor)
    elif tensor.is_nested or not (tensor.layout == torch.strided or tensor.is_mkldnn):
        tensor = tensor.values()
    return [tensor] if has_plain_storage(tensor) else []


def map_tensors(change: Function, value: Any, changed: dict[int, Any] | None = None) -> Any:
    """Apply `change` to each tensor in nested tuples, lists and dicts. A tensor that appears twice stays one tensor."""
    changed = {} if changed is None else changed
    if isinstance(value, torch.Tensor):
        if id(value) not in changed:
            new = change(value)
            must_be_leaf = new is not value and value.requires_grad
            changed[id(value)] = new.detach().requires_grad_() if must_be_leaf else new
        return changed[id(value)]
    if isinstance(value, tuple | list):
        items = [map_tensors(change, item, changed) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, dict) or isinstance(getattr(value, "data", None), dict):
        for key in list(value):
            value[key] = map_tensors(change, value[key], changed)
    return value


def batch_size_of(inputs: Any) -> int | None:
    """Return the first dimension of the first input that has one."""
    return next((tensor.size(0) for tensor in tensors_in(inputs) if tensor.dim()), None)


def with_batch_size(inputs: Inputs, size: int) -> Any:
    """Return the inputs with rows repeated or cut, in each tensor whose first dimension is the batch."""
    old = batch_size_of(inputs)

    def resize(tensor: torch.Tensor) -> torch.Tensor:
        return tensor[torch.arange(size) % old] if old and tensor.dim() and tensor.size(0) == old else tensor

    return map_tensors(resize, (inputs[0], dict(inputs[1])))


def with_default_float64(step: Function) -> Any:
    """Run a step so that the tensors that the model creates are float64 too."""
    previous = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        return step()
    finally:
        torch.set_default_dtype(previous)


def name_of_change(path: str) -> str:
    """Return the name under which a tensor's update is compared, in place of the tensor itself."""
    return f"the change of {path}"
