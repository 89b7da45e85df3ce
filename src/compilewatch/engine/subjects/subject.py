"""What the accuracy rule checks: code that can be run afresh, eagerly, in float64 and compiled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from compilewatch.engine.devices import Device
from compilewatch.engine.tensors import State


@dataclass(frozen=True)
class Call:
    """One call of the code under test."""

    run: Callable[[], Any]  # returns the outputs
    state: Callable[[], State] = dict
    reuses_outputs: bool = False  # whether the next call may overwrite the outputs, as CUDA graphs do by design


# Builds the code under test afresh, and yields its calls one by one.
CallSequence = Callable[[], Iterator[Call]]


@dataclass(frozen=True)
class Subject:
    """The same calls, made in three ways. Only `compiled` runs just once: the rule reruns the others as it needs."""

    eager: CallSequence
    float64: CallSequence  # it may raise, if the code has no float64 form
    compiled: CallSequence
    device: Device
    first_eager: CallSequence | None = None  # results that are at hand, to use in place of eager's first run
    with_eager_rng: CallSequence | None = None  # compiled to draw eager's random numbers; it runs only if needed
    sets_own_seeds: bool = False  # otherwise the generators are seeded before each call
    has_ordered_outputs: bool = False  # if so, a mismatch names the first wrong output, and not the worst
    compiled_name: str = "compiled"  # for messages
    name_call: Callable[[int], str] | None = "call {}".format  # gives the words that a failure's detail starts with


def results_as_calls(*produce: Callable[[], State]) -> Iterator[Call]:
    """Yield a call for each of these functions, which return all that there is to compare, by role and name."""
    for function in produce:
        yield _call_for(function)


def _call_for(produce: Callable[[], State]) -> Call:
    results: State = {}
    return Call(lambda: results.update(produce()), lambda: results)
