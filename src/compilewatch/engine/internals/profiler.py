"""What the public profiler does not show: the order and the owners of allocations, and DDP's broadcasts."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from torch.profiler import ProfilerActivity, profile, record_function

BACKWARD_LABEL = "autograd::engine::evaluate_function"


def backward_node(event: Any) -> int:
    """Return autograd's sequence number for an event with `BACKWARD_LABEL`.

    Where a hook of FSDP runs in that event, it has no number, and only the backward function inside it has one.
    """
    if event.sequence_nr >= 0:
        return int(event.sequence_nr)
    function = event.name.rpartition(": ")[2]
    return next((int(each.sequence_nr) for each in event.cpu_children if each.name == function), -1)


def cpu_allocations(function: Callable[[], object]) -> list[int]:
    """Call the function, and return the bytes that it allocated (positive) and freed (negative), in order.

    The public `events()` would merge these into their operators, and lose the order.
    """
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        function()
    events: list[Any] = profiler.profiler.kineto_results.events()
    memory = [event for event in events if event.name() == "[memory]" and event.device_type().name == "CPU"]
    return [event.nbytes() for event in sorted(memory, key=lambda event: event.start_ns())]


class Allocation(NamedTuple):
    address: int
    size: int  # negative when it is freed
    ranges: tuple[str, ...]  # the names of those that it is in, outermost first
    next_range: str | None  # the name of the one that begins next, beside it
    backward_node: int | None  # autograd's sequence number, in a backward function


def allocations(profiler: Any, device_type: str) -> list[Allocation]:
    """Return a device's allocations, in order, from a profile that was made with `profile_memory`."""

    def walk(events: list[Any], ranges: tuple[str, ...], node: int | None) -> Iterator[tuple[int, Allocation]]:
        following = None
        for event in reversed(events):
            if event.tag.name != "Allocation":
                following = following if event.name.startswith("inductor::") else event.name
                inner_node = _tree_backward_node(event) if event.name.startswith(BACKWARD_LABEL) else node
                yield from walk(event.children, (*ranges, event.name), inner_node)
            elif (fields := event.extra_fields).device.type == device_type:
                yield event.start_time_ns, Allocation(fields.ptr, fields.alloc_size, ranges, following, node)

    found = walk(profiler.profiler.kineto_results.experimental_event_tree(), (), None)
    return [each for _, each in sorted(found, key=lambda pair: pair[0])]


def _tree_backward_node(event: Any) -> int:
    """Return `backward_node` for an event of the profiler's tree, whose fields have other names."""
    function = event.name.rpartition(": ")[2]
    named = [event, *(each for each in event.children if each.name == function)]
    return max(int(each.extra_fields.sequence_number) for each in named)


def labelled_broadcasts(label: str) -> contextlib.AbstractContextManager[Any]:
    """Return a context in which DDP's broadcast of a model's buffers is a range in the profile."""
    broadcast = torch.distributed._broadcast_coalesced  # type: ignore[attr-defined]

    def labelled(*args: Any) -> None:
        with record_function(label):
            broadcast(*args)

    return patch.object(torch.distributed, "_broadcast_coalesced", torch.compiler.disable(labelled))
