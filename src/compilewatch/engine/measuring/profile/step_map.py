"""Run one traced step, and find the line of each operator that runs eagerly in it, and of each allocation."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from compilewatch.engine.compile.sites import SiteFinder
from compilewatch.engine.devices import Device
from compilewatch.engine.internals import dynamo, profiler
from compilewatch.engine.internals.kernel_origins import GRAPH_LABEL, LAUNCH_LABEL
from compilewatch.engine.measuring.profile.line_tracer import LAYER_LINE_LABEL, LINE_LABEL, MODULE_LABEL, tracing_lines
from compilewatch.engine.measuring.profile.step_times import OperatorKey, Steps, eager_operators, milliseconds
from compilewatch.engine.tensors import Function

Place = tuple[str, int]  # a file and a line


@dataclass
class StepMap:
    places: dict[OperatorKey, Place] = field(default_factory=dict)
    shapes: dict[OperatorKey, str] = field(default_factory=dict)
    modules: dict[Place, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))  # in order
    # By line and operator, inner ones too: `softmax` calls `_softmax`, which is the name that Inductor knows.
    operator_ms: dict[tuple[Place, str], float] = field(default_factory=lambda: defaultdict(float))
    peak_bytes: Counter[Place | int | None] = field(default_factory=Counter)  # by the line or launch that allocated


def mapping_steps(
    model: torch.nn.Module | None,
    finder: SiteFinder,
    device: Device,
    *,
    is_compiled: bool,
    reset: Function = lambda: None,
) -> Steps[StepMap]:
    """`reset` frees what the last step has left allocated."""
    reset()
    first_node = dynamo.next_autograd_node()
    session = torch.profiler.profile(activities=device.profiler_activities, record_shapes=True)
    with session, tracing_lines(finder, model):
        yield
        device.synchronize()
    found, events = StepMap(), session.events() or []
    forward_places: dict[int, Place] = {}  # by autograd's sequence number, which a backward function shares
    for key, event in eager_operators(events):
        around = [*_ancestors(event)][::-1]
        backward = [profiler.backward_node(each) for each in around if each.name.startswith(profiler.BACKWARD_LABEL)]
        names = [each.name for each in around]
        if not (place := (backward and forward_places.get(backward[-1])) or _place(names)):
            continue
        found.places[key], found.shapes[key] = place, " ".join(str(each) for each in event.input_shapes if each)
        found.modules[place] |= {name.removeprefix(MODULE_LABEL): None for name in _last(names, MODULE_LABEL)}
        for inner in _with_descendants(event):
            found.operator_ms[place, inner.name.partition("::")[2].rstrip("_")] += milliseconds(inner, device)
            if not backward and inner.sequence_nr >= 0:  # the last operator with a number is the one that used it
                forward_places[inner.sequence_nr] = place
    if is_compiled:
        reset()
        by_order = {number - first_node: place for number, place in forward_places.items()}
        found.peak_bytes = yield from _alive_at_peak(model, finder, device, by_order)
    return found


def _alive_at_peak(
    model: torch.nn.Module | None, finder: SiteFinder, device: Device, node_places: dict[int, Place]
) -> Steps[Counter[Place | int | None]]:
    """This takes a step of its own, because a profiler that records shapes may keep tensors alive.

    `node_places` has the lines of autograd's nodes, which it numbers from the start of a step.
    """
    first_node = dynamo.next_autograd_node()
    session = torch.profiler.profile(activities=device.profiler_activities, profile_memory=True)
    with session, tracing_lines(finder, model):
        yield
    alive: dict[int, profiler.Allocation] = {}
    total, peak, at_peak = 0, 0, list[profiler.Allocation]()
    for each in profiler.allocations(session, device.torch_device):
        if each.size > 0:
            alive[each.address] = each
        elif not alive.pop(each.address, None):
            continue
        if (total := total + each.size) > peak:
            peak, at_peak = total, list(alive.values())
    owners = Counter[Place | int | None]()
    for each in at_peak:
        # Inductor's code allocates a buffer just before the launch that fills it.
        is_in_graph = bool(_last(each.ranges, GRAPH_LABEL))
        launch = _last([each.next_range or "", *each.ranges], LAUNCH_LABEL) if is_in_graph else []
        place = _place(each.ranges) if each.backward_node is None else node_places.get(each.backward_node - first_node)
        owners[int(launch[0].removeprefix(LAUNCH_LABEL)) if launch else place] += each.size
    return owners


def _place(ranges: Sequence[str]) -> Place | None:
    for label in (LINE_LABEL, LAYER_LINE_LABEL):
        for name in _last(ranges, label):
            file, _, line = name.removeprefix(label).rpartition(":")
            return file, int(line)
    return None


def _last(ranges: Sequence[str], label: str) -> list[str]:
    return [name for name in ranges if name.startswith(label)][-1:]


def _ancestors(event: Any) -> Iterator[Any]:
    while event := event.cpu_parent:
        yield event


def _with_descendants(event: Any) -> Iterator[Any]:
    yield event
    for child in event.cpu_children:
        yield from _with_descendants(child)
