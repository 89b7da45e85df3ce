"""Move models and inputs to a device and a dtype, without changing how their tensors lie in memory."""

from typing import Any
from weakref import WeakKeyDictionary

import torch

from compilewatch.engine.internals.tensor_kinds import has_plain_storage, negative_view, replace_tensors, view_base
from compilewatch.engine.tensors import map_tensors


class TensorConverter:
    """Like `tensor.to(device, dtype)`, but keeps strides, offsets, expansion, and which tensors share memory.

    `to` makes a slice dense and gives each tensor its own memory, which hides the faults that depend on either. So each
    storage is converted once, whole, and the tensors become views of the result. Only floats change their dtype.
    """

    def __init__(self, device: str | None = None, dtype: torch.dtype | None = None, *, copy: bool = False) -> None:
        self._device = torch.empty(0, device=device).device if device else None  # with its index
        self._dtype, self._copy = dtype, copy
        # Weak, so that each old storage is freed as soon as the model lets go of it.
        self._storages = WeakKeyDictionary[torch.UntypedStorage, dict[torch.dtype, torch.UntypedStorage]]()

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        device = tensor.device if tensor.is_meta else self._device or tensor.device
        dtype = self._dtype if self._dtype and tensor.is_floating_point() else tensor.dtype
        if (device, dtype) == (tensor.device, tensor.dtype) and not self._copy:
            return tensor
        if not has_plain_storage(tensor) or tensor.is_quantized:
            return tensor.to(device, dtype, copy=True)
        layout = tensor.shape, tensor.stride(), tensor.storage_offset()
        result = torch.empty(0, dtype=dtype, device=device)
        result.set_(self._storage(tensor, device, dtype), layout[2], *layout[:2])
        if tensor.is_conj() or tensor.is_neg():
            result = result.conj() if tensor.is_conj() else result
            result = negative_view(result) if tensor.is_neg() else result
        elif (base := view_base(tensor)) is not None:  # Dynamo traces a view differently from a tensor that is none
            result = self(base).as_strided(*layout)
        if isinstance(tensor, torch.nn.Parameter):
            return torch.nn.Parameter(result, tensor.requires_grad)
        return result.requires_grad_() if tensor.requires_grad else result

    def _storage(self, tensor: torch.Tensor, device: torch.device, dtype: torch.dtype) -> torch.UntypedStorage:
        # Where the dtype stays, the bytes are moved, so that views with different dtypes still share them.
        old, new = (torch.uint8, torch.uint8) if dtype == tensor.dtype else (tensor.dtype, dtype)
        converted = self._storages.setdefault(tensor.untyped_storage(), {})
        if old not in converted:
            whole = torch.empty(0, dtype=old, device=tensor.device).set_(tensor.untyped_storage())
            converted[old] = whole.to(device, new, copy=True).untyped_storage()
        return converted[old]


def move_to(model: Any, inputs: Any, device: str | None, dtype: torch.dtype | None, channels_last: bool = False) -> Any:
    """Move a model in place, and return its inputs moved in the same way. Tensors that need no change are kept."""
    convert = TensorConverter(device, dtype)

    def move(tensor: torch.Tensor) -> torch.Tensor:
        tensor = convert(tensor)
        is_image = tensor.dim() == 4 and tensor.layout == torch.strided and not tensor.is_nested
        return tensor.to(memory_format=torch.channels_last) if channels_last and is_image else tensor

    if isinstance(model, torch.nn.Module):
        replace_tensors(model, move)  # `model.to(dtype)` would make complex buffers real
        for module in model.modules():
            for key, attribute in vars(module).items():
                if isinstance(attribute, torch.Tensor):
                    vars(module)[key] = move(attribute)
    return map_tensors(move, inputs)
