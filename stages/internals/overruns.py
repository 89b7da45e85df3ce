"""Catch generated CPU code that writes past the end of its buffers.

Left alone, such a write aborts the process, spoils some other tensor or goes unseen, as the heap happens to lie.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest.mock import patch

import torch
from torch._inductor.output_code import CompiledFxGraph

_MARGIN = 256  # bytes: a few of the widest vector stores
_MARK = 0xA5


@contextlib.contextmanager
def guarded_buffers(on_overrun: Callable[[str], None]) -> Iterator[None]:
    """Graphs that are loaded in here get a marked margin after each buffer, checked whenever a graph returns."""
    guards: Any = torch._C._dynamo.guards
    plain, call = guards._empty_strided_cpu, CompiledFxGraph.__call__
    running: list[list[tuple[torch.Tensor, str]]] = []

    def allocate(sizes: Sequence[int], strides: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        buffer: torch.Tensor = plain(sizes, strides, dtype)
        size = buffer.untyped_storage().nbytes()
        if running and size:
            block = plain((size + _MARGIN,), (1,), torch.uint8)
            running[-1].append((block[size:].fill_(_MARK), f"{str(dtype).removeprefix('torch.')}{list(sizes)}"))
            buffer.set_(block.untyped_storage(), 0, sizes, strides)
        return buffer

    def call_and_check(graph: Any, inputs: Any) -> Any:
        running.append([])
        try:
            outputs = call(graph, inputs)
        finally:
            margins = running.pop()
        for margin, name in margins:
            if margin.untyped_storage().nbytes() >= margin.storage_offset() + _MARGIN and (margin != _MARK).any():
                on_overrun(name)
        return outputs

    with (
        patch.object(guards, "_empty_strided_cpu", allocate),
        patch.object(CompiledFxGraph, "__call__", call_and_check),
    ):
        yield
