"""Make a graph of many unrelated parts quicker to compile.

Inductor starts the C++ compiler once for each run of loops between two calls into a library, and starting it is most of
the cost. Unrelated parts can run in any order, so all their loops can stand together.
"""

import contextlib
from collections import deque
from typing import Any
from unittest.mock import patch

from torch._inductor.scheduler import Scheduler


def fewer_cpp_files() -> contextlib.AbstractContextManager[Any]:
    """Return a context in which Inductor interleaves the parts. Each keeps its own kernels, in its own order."""
    compute_last_usage = Scheduler.compute_last_usage  # it runs once the order is final

    def interleave_first(scheduler: Any) -> None:
        scheduler.nodes = _interleaved(_unrelated_parts(scheduler.nodes))
        compute_last_usage(scheduler)

    return patch.object(Scheduler, "compute_last_usage", interleave_first)


def _unrelated_parts(nodes: list[Any]) -> list[deque[Any]]:
    parts: list[tuple[set[str], list[int]]] = []  # the names of each one's buffers, and the positions of its nodes
    for position, node in enumerate(nodes):
        uses = (*node.read_writes.reads, *node.read_writes.writes, *node.unmet_dependencies)
        names, positions = {*node.get_buffer_names(), *(each.name for each in uses)}, [position]
        for part in [each for each in parts if each[0] & names]:
            parts.remove(part)
            names, positions = names | part[0], positions + part[1]
        parts.append((names, positions))
    return [deque(nodes[each] for each in sorted(positions)) for _, positions in parts]


def _interleaved(parts: list[deque[Any]]) -> list[Any]:
    ordered, takes_calls = [], False
    while any(parts):
        for part in parts:
            while part and part[0].is_extern() == takes_calls:
                ordered.append(part.popleft())
        takes_calls = not takes_calls
    return ordered
