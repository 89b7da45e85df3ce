"""Tell the kinds of tensor apart, and look inside views and the kinds that have no ordinary storage."""

from collections.abc import Callable
from typing import Any

import torch


def is_zero_tensor(tensor: torch.Tensor) -> bool:
    """Return whether this is one of autograd's all-zero tensors, which have a shape but no memory."""
    return bool(tensor._is_zerotensor())


def has_plain_storage(value: object) -> bool:
    """Return whether this is an ordinary tensor with elements in memory: not sparse, nested, meta, empty and so on."""
    if not isinstance(value, torch.Tensor) or type(value) not in (torch.Tensor, torch.nn.Parameter):
        return False
    is_special = value.layout != torch.strided or value.is_nested or value.is_meta or is_zero_tensor(value)
    return not is_special and value.numel() > 0


def only_overrides_functions(tensor: torch.Tensor) -> bool:
    """Return whether this is a subclass that holds its values as an ordinary tensor does."""
    kind = type(tensor)
    return kind not in (torch.Tensor, torch.nn.Parameter) and kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def wrapped_tensors(tensor: torch.Tensor) -> list[torch.Tensor]:
    """Return the tensors that hold the data of a wrapper subclass, such as a quantized weight. Others have none."""
    if type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
        return []
    names = tensor.__tensor_flatten__()[0] if hasattr(tensor, "__tensor_flatten__") else vars(tensor)
    return [part for name in names if isinstance(part := getattr(tensor, name), torch.Tensor)]


def own_attributes(tensor: torch.Tensor) -> dict[str, Any]:
    """Return the Python attributes that a tensor has beside its data. Torch's own subclasses keep caches there."""
    kind = type(tensor)
    if kind not in (torch.Tensor, torch.nn.Parameter) and kind.__module__.startswith("torch."):
        return {}
    parts = {id(part) for part in wrapped_tensors(tensor)}
    return {name: value for name, value in vars(tensor).items() if id(value) not in parts and name != "_is_param"}


def takes_a_gradient(tensor: torch.Tensor) -> bool | None:
    """Return None for a view that was made under `no_grad`. It has its base's flag, but passes it no gradient."""
    with torch._C.DisableTorchFunctionSubclass():
        return None if tensor.requires_grad and tensor.grad_fn is None and tensor._is_view() else tensor.requires_grad


def without_subclass(tensor: torch.Tensor) -> torch.Tensor:
    """Return a detached view on which no subclass's `__torch_function__` runs."""
    with torch._C.DisableTorchFunctionSubclass():
        return tensor.detach()


def view_base(tensor: torch.Tensor) -> torch.Tensor | None:
    """Return the tensor that this is an ordinary view of, outside autograd. Return None if there is none."""
    base = tensor._base
    if base is None or base.requires_grad or tensor.requires_grad or base.is_conj() or base.is_neg():
        return None
    is_ordinary = type(base) is torch.Tensor and base.layout == torch.strided and not base.is_nested
    return base if is_ordinary and base.dtype == tensor.dtype else None


def negative_view(tensor: torch.Tensor) -> torch.Tensor:
    """Return a view that reads as the tensor's negation."""
    return torch._neg_view(tensor)


def stored_values(sparse: torch.Tensor) -> torch.Tensor:
    """Return a COO tensor's values. `values()` refuses one that is not coalesced."""
    return sparse._values()


def replace_tensors(module: torch.nn.Module, change: Callable[[torch.Tensor], torch.Tensor]) -> None:
    """Change each parameter and buffer, as `module.to` does."""
    module._apply(change)
