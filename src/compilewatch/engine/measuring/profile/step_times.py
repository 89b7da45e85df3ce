"""Profile steps, and divide each one's time into pieces that do not overlap."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import torch

from compilewatch.engine.devices import Device
from compilewatch.engine.internals.kernel_origins import GRAPH_LABEL, GUARDS_LABEL, LAUNCH_LABEL
from compilewatch.engine.internals.profiler import BACKWARD_LABEL
from compilewatch.engine.tensors import Function

_STEP_LABEL = "compilewatch: step"
# Other names with two colons are operators: aten's, and those of libraries and of the user.
_NOT_OPERATORS = ("autograd::", "torch::", "FSDP::", "profiler::", "torch.distributed", "compilewatch: ")

OperatorKey = tuple[str, int]  # an operator's name, and how many calls of it came before in the step
Overhead = Literal["guards", "wrapper", "python", "idle"]
Measured = TypeVar("Measured")
# A measurement that yields whenever a step is to be taken. A program's steps cannot be called: they are waited for.
Steps = Generator[None, None, Measured]


@dataclass
class StepTimes:
    """The milliseconds of one step. All but `gaps` add up to it."""

    operators: dict[OperatorKey, float] = field(default_factory=dict)
    launches: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    overheads: dict[Overhead, float] = field(default_factory=lambda: defaultdict(float))
    # By graph that ends in a break: the time until the next graph, and the part of that which is only Python.
    gaps: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    python_in_gaps: dict[int, float] = field(default_factory=lambda: defaultdict(float))


def take_steps(steps: Steps[Measured], step: Function) -> Measured:
    """Call `step` as often as the measurement asks, and return its result."""
    try:
        while True:
            next(steps)
            step()
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    finally:
        steps.close()


def profiling_steps(count: int, device: Device) -> Steps[torch.profiler.profile]:
    with torch.profiler.profile(activities=device.profiler_activities) as session:
        yield  # the profiler's own first use is slow
        device.synchronize()
        for _ in range(count):
            with torch.profiler.record_function(_STEP_LABEL):
                yield
                device.synchronize()
    return session  # type: ignore[no-any-return]


def read_steps(session: torch.profiler.profile, broken_graphs: set[int], device: Device) -> Iterator[StepTimes]:
    events = _on_host(session.events() or [])
    for step in [each for each in events if each.name == _STEP_LABEL]:
        yield _divide(step, _starting_in(events, step.time_range.start, step.time_range.end), broken_graphs, device)


def eager_operators(events: list[Any]) -> Iterator[tuple[OperatorKey, Any]]:
    """Yield the outermost operators that are in no compiled graph, in order."""
    seen: Counter[str] = Counter()
    for event in _on_host(events):
        if _is_operator(event):
            parent = event.cpu_parent
            while parent and not (_is_operator(parent) or parent.name.startswith((GRAPH_LABEL, GUARDS_LABEL))):
                parent = parent.cpu_parent
            if not parent:
                yield (event.name, seen[event.name]), event
                seen[event.name] += 1


def milliseconds(event: Any, device: Device) -> float:
    return float(event.device_time_total if device.is_accelerator else event.cpu_time_total) / 1000


def _divide(step: Any, events: list[Any], broken_graphs: set[int], device: Device) -> StepTimes:
    operators = dict(eager_operators(events))
    times = StepTimes({key: milliseconds(event, device) for key, event in operators.items()})
    for event in events:
        if event.name.startswith(LAUNCH_LABEL):
            times.launches[int(event.name.removeprefix(LAUNCH_LABEL))].append(milliseconds(event, device))
    launched = sum(map(sum, times.launches.values()))
    rest = step.cpu_time_total / 1000 - launched - sum(times.operators.values())

    graphs = [each for each in events if each.name.startswith(GRAPH_LABEL)]
    guards = [each for each in events if each.name == GUARDS_LABEL]
    ends = [each.time_range.start for each in events if each.name.startswith((GRAPH_LABEL, BACKWARD_LABEL))]
    for graph in graphs:
        if (number := int(graph.name.removeprefix(GRAPH_LABEL))) in broken_graphs:
            start = graph.time_range.end
            end = next((each for each in ends if each >= start), step.time_range.end)
            times.gaps[number] += (end - start) / 1000
            if not device.is_accelerator:
                inside = _starting_in([*operators.values(), *guards], start, end)
                times.python_in_gaps[number] += (end - start - sum(each.cpu_time_total for each in inside)) / 1000

    if device.is_accelerator:  # the host works while kernels run, so only the time that they wait for it adds
        times.overheads["idle"] = rest
    elif graphs:
        times.overheads["guards"] = sum(each.cpu_time_total for each in guards) / 1000
        times.overheads["wrapper"] = sum(each.cpu_time_total for each in graphs) / 1000 - launched
    if not device.is_accelerator:
        times.overheads["python"] = rest - sum(times.overheads.values()) - sum(times.python_in_gaps.values())
    return times


def _on_host(events: list[Any]) -> list[Any]:
    """Leave out the device's own copies of events. Their time is in the `device_time_total` of the host's."""
    return sorted((each for each in events if each.device_type.name == "CPU"), key=lambda each: each.time_range.start)


def _starting_in(events: list[Any], start: float, end: float) -> list[Any]:
    return [each for each in events if start <= each.time_range.start < end]


def _is_operator(event: Any) -> bool:
    return "::" in event.name and not event.name.startswith(_NOT_OPERATORS)
