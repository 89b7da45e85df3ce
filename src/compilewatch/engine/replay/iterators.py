"""Copy iterators, views and proxies that are written in C. An iterator's `recipe` is what `__reduce__` returns."""

import collections
import gc
import types
from collections.abc import Callable
from typing import Any

# The kinds of view of a mapping, each with the way to make one.
VIEWS: dict[type, Callable[[Any], Any]] = {types.MappingProxyType: types.MappingProxyType} | {
    type(getattr(each(), name)()): getattr(each, name)
    for each in (dict, collections.OrderedDict)
    for name in ("keys", "values", "items")
}


def mapping_behind(view: Any) -> Any:
    """A view has no interface for this, but it refers to nothing else."""
    return gc.get_referents(view)[0]


def referent_of(proxy: Any) -> Any:
    """Return the object behind a `weakref.proxy`, or None if it is gone. A proxy hands out its bound methods."""
    try:
        return proxy.__reduce_ex__.__self__
    except (ReferenceError, AttributeError):
        return None


def walks_a_container(iterator: Any, recipe: Any) -> bool:
    """Return whether its items can be read without running the program's code, or using up another iterator."""
    return hasattr(iterator, "__length_hint__") and type(recipe[1][0]) in (list, tuple, range, str, collections.deque)


def build_iterator(recipe: Any, copy_part: Callable[[Any], Any]) -> Any:
    build, arguments, *state = recipe
    result = build(*copy_part(arguments))
    if state and state[0] is not None:
        result.__setstate__(copy_part(state[0]))
    return result
