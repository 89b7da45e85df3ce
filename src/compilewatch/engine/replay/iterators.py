"""Copy an iterator that is written in C. Its `recipe` is what `__reduce__` returns."""

import collections
from collections.abc import Callable
from typing import Any


def walks_a_container(iterator: Any, recipe: Any) -> bool:
    """Return whether its items can be read without running the program's code, or using up another iterator."""
    return hasattr(iterator, "__length_hint__") and type(recipe[1][0]) in (list, tuple, range, str, collections.deque)


def build_iterator(recipe: Any, copy_part: Callable[[Any], Any]) -> Any:
    build, arguments, *state = recipe
    result = build(*copy_part(arguments))
    if state and state[0] is not None:
        result.__setstate__(copy_part(state[0]))
    return result
