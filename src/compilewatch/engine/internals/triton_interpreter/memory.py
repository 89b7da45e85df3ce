"""Keep an interpreted kernel's loads and stores inside its arguments. The interpreter follows any pointer."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from triton.runtime import interpreter

from compilewatch.engine.internals.triton_interpreter.arithmetic import is_emulated
from compilewatch.engine.internals.triton_interpreter.gaps import KernelFault


@contextlib.contextmanager
def within_arguments(args: Sequence[Any]) -> Iterator[None]:
    """A store outside them is a fault. A load gives NaN or -1, since on a GPU it is harmless unless it is used."""
    storages = [each.untyped_storage() for each in args if isinstance(each, torch.Tensor)]
    spans = [(each.data_ptr(), each.data_ptr() + each.nbytes()) for each in storages]
    builder = interpreter.interpreter_builder
    load, store, update = builder.create_masked_load, builder.create_masked_store, builder.create_atomic_rmw
    garbage = np.full(1, -1, np.int64)

    def find_strays(pointers: Any, mask: Any) -> Any:
        """Return which of the pointers in use lie outside, or None if none does."""
        addresses = pointers.data
        lowest, highest = int(addresses.min()), int(addresses.max())
        if any(start <= lowest and highest < end for start, end in spans):
            return None
        strays = np.array(np.broadcast_to(mask.data, addresses.shape), dtype=bool)
        for start, end in spans:
            if start <= highest and lowest < end:
                strays &= (addresses < start) | (addresses >= end)
        return strays if strays.any() else None

    def checked_load(pointers: Any, mask: Any, *rest: Any, **keywords: Any) -> Any:
        if (strays := find_strays(pointers, mask)) is not None:
            addresses = np.where(strays, np.uint64(garbage.ctypes.data), pointers.data)
            pointers = interpreter.TensorHandle(addresses, pointers.dtype)
        return load(pointers, mask, *rest, **keywords)

    def checked_store(pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        if find_strays(pointers, mask) is not None:
            raise KernelFault("writes outside the tensors that it was given")
        return store(pointers, value, mask, *rest)

    def checked_update(operation: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        if find_strays(pointers, mask) is not None:
            raise KernelFault("writes outside the tensors that it was given")
        if is_emulated(value.dtype) or value.dtype.is_fp16():
            return _add_in_rounds(operation, pointers, value, mask)
        return update(operation, pointers, value, mask, *rest)

    with patch.dict(
        vars(builder),
        create_masked_load=checked_load,
        create_masked_store=checked_store,
        create_atomic_rmw=checked_update,
    ):
        yield


def _add_in_rounds(operation: Any, pointers: Any, value: Any, mask: Any) -> Any:
    """Add atomically in a 16-bit type, which the interpreter cannot. Each round updates an address at most once."""
    if operation != interpreter._ir.ATOMIC_OP.FADD:
        raise NotImplementedError(f"atomic {operation} of {value.dtype}")
    builder, handle = interpreter.interpreter_builder, interpreter.TensorHandle
    addresses, values = pointers.data.ravel(), np.broadcast_to(value.data, pointers.data.shape).ravel()
    waiting, before = np.flatnonzero(np.broadcast_to(mask.data, pointers.data.shape)), np.zeros_like(values)
    while waiting.size:
        firsts = np.unique(addresses[waiting], return_index=True)[1]
        now, waiting = waiting[firsts], np.delete(waiting, firsts)
        everywhere = np.ones(now.size, bool)
        before[now] = interpreter._interpreter.load(addresses[now], everywhere, values[now], values.dtype)
        total = builder.create_fadd(handle(before[now], value.dtype), handle(values[now], value.dtype))
        interpreter._interpreter.store(addresses[now], total.data, everywhere)
    return handle(before.reshape(pointers.data.shape), value.dtype)
