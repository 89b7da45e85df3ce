"""List all that the program could notice after a call, by path, in the same way for the real call and a replay."""

import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch

from compilewatch.engine.internals import replay
from compilewatch.engine.internals.tensor_kinds import own_attributes
from compilewatch.engine.replay.lister import Lister
from compilewatch.engine.replay.tensor_copier import unless_released
from compilewatch.engine.tensors import named_leaves

Values = dict[str, Any]  # by path, such as `output[0]` or `self.norm.weight`

_MAX_YIELDED = 1000


@dataclass(frozen=True)
class Results:
    """All that the program could notice after a call."""

    outputs: Values
    state: Values  # each tensor and plain value that the call can reach, and what describes each object
    settings: Values  # torch's
    about_outputs: Values  # what describes the objects that it returns, and their other plain values
    arrays: frozenset[str]  # the paths in `state` that lead to NumPy arrays

    def values(self) -> Values:
        return self.about_outputs | self.state | self.outputs


def list_results(
    reachable: Iterable[tuple[str, Any]], returned: Any, name_outputs: Callable[[Any], Values] | None, settings: Values
) -> Results:
    """`reachable` has the objects that the call started from, each with its path. Only a graph has `name_outputs`."""
    lister = Lister()
    for path, value in reachable:
        lister.copy(value, path)
    state, arrays, lister.leaves = lister.leaves, frozenset(lister.arrays), {}
    named = {} if returned is None else name_outputs(returned) if name_outputs else {"output": returned}
    outputs = {path: leaf for name, value in named.items() for path, leaf in named_leaves(value, name)}
    for path, output in list(outputs.items()):
        if torch.is_tensor(output):
            outputs |= _carried_by(output, path)
    if not name_outputs:
        lister.copy(returned, "output")
    listed = outputs.keys() | state.keys()
    about = {path: leaf for path, leaf in lister.leaves.items() if not (torch.is_tensor(leaf) or path in listed)}
    # A variable may be called `output` too.
    state = {f"the variable {path}" if path in outputs else path: unless_released(leaf) for path, leaf in state.items()}
    return Results(outputs, state, settings, about, arrays)


def differing_plain_values(before: Values, after: Values) -> set[str]:
    """Return the paths at which something other than a tensor has changed, come or gone."""

    def plain(values: Values) -> set[tuple[str, type, Any]]:
        readable = ((path, unless_released(each)) for path, each in values.items())
        return {(path, type(each), each) for path, each in readable if not torch.is_tensor(each)}

    return {path for path, _, _ in plain(before) ^ plain(after)}


def with_taken_items(returned: Any) -> Any:
    """Use up the iterators that a replay returned, and put their items in their place."""
    return _with_items(returned, _take_items)


def with_copied_items(returned: Any) -> Any:
    """Likewise for a real call, whose iterators the program still needs."""
    return _with_items(returned, _copy_of_items)


def _carried_by(output: torch.Tensor, path: str) -> Values:
    """Return what a returned tensor holds beside its values."""
    public = {name: value for name, value in own_attributes(output).items() if not name.startswith("_")}
    carried = {f"{path}.{name}": value for name, value in public.items() if type(value) in (bool, int, float, str)}
    if (tangent := replay.tangent_of(output)) is not None:
        carried[f"the tangent of {path}"] = tangent
    return carried


def _with_items(returned: Any, items_of: Callable[[Any], Any]) -> Any:
    """Return what a call returned, with the items of an iterator in its place, also inside a tuple."""
    return tuple(map(items_of, returned)) if type(returned) is tuple else items_of(returned)


def _take_items(value: Any) -> Any:
    if not (is_computed_iterator(value) or type(value) is types.GeneratorType):
        return value
    items: dict[int | str, Any] = {}
    try:
        for position in range(_MAX_YIELDED):
            items[position] = next(value)
    except StopIteration as end:
        if end.value is not None:  # `yield from` hands it to the caller
            items["return value"] = end.value
    return items


def _copy_of_items(value: Any) -> Any:
    """Dynamo runs a generator to its end at once, and returns an iterator. Read its items without using it up."""
    return dict(enumerate(value.__reduce__()[1][0][:_MAX_YIELDED])) if is_computed_iterator(value) else value


def top_level(returned: Any) -> tuple[Any, ...]:
    return returned if type(returned) is tuple else (returned,)


def is_computed_iterator(value: Any) -> bool:
    return type(value) in (type(iter(())), type(iter([])))
