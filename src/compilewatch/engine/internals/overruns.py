"""Catch generated CPU code that writes past the end of its buffers.

Depending on the heap's layout, such a write may abort the process, corrupt another tensor, or go unnoticed.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest.mock import patch

import torch
from torch._inductor.output_code import CompiledFxGraph

from compilewatch.engine.internals.tensor_kinds import dtype_name

_MARGIN = 256  # bytes, enough for a few of the widest vector stores
_MARK = 0xA5


@contextlib.contextmanager
def guarded_buffers(on_overrun: Callable[[str], None]) -> Iterator[None]:
    """Put a marked margin after each buffer of the graphs loaded in this context, and check it when a graph returns."""
    guards: Any = torch._C._dynamo.guards
    empty_strided, call = guards._empty_strided_cpu, CompiledFxGraph.__call__
    running: list[list[tuple[torch.Tensor, str]]] = []  # for each running graph, its margins and their buffers' names

    def allocate(sizes: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        buffer: torch.Tensor = empty_strided(sizes, strides, dtype)
        size = buffer.untyped_storage().nbytes()
        if running and size:
            block = empty_strided((size + _MARGIN,), (1,), torch.uint8)
            running[-1].append((block[size:].fill_(_MARK), f"{dtype_name(dtype)}{list(sizes)}"))
            buffer.set_(block.untyped_storage(), 0, sizes, strides)
        return buffer

    def checked_call(graph: Any, inputs: Any) -> Any:
        running.append([])
        try:
            outputs = call(graph, inputs)
        finally:
            margins = running.pop()
        for margin, name in margins:
            if margin.untyped_storage().nbytes() >= margin.storage_offset() + _MARGIN and (margin != _MARK).any():
                on_overrun(name)
        return outputs

    with patch.object(guards, "_empty_strided_cpu", allocate), patch.object(CompiledFxGraph, "__call__", checked_call):
        yield
