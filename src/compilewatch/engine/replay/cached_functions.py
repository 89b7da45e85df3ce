"""Give a replay its own copy of a function that `functools.lru_cache` wraps, with the results so far.

Dynamo ignores such a cache. Its results then differ from eager's if the function depends on anything but its arguments.
"""

import functools
import gc
import itertools
import operator
import types
from typing import Any

CACHED_FUNCTION = type(functools.cache(len))


class CachedFunction:
    """Stands for a cached function. `results` is keyed by the positional arguments."""

    __wrapped__: Any
    results: dict[Any, Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        key = (*args, *kwargs.items())
        if key not in self.results:
            self.results[key] = self.__wrapped__(*args, **kwargs)
        return self.results[key]

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, ([self.__wrapped__], 0)  # a saved call cannot import this class


def cached_results(function: Any) -> dict[Any, Any]:
    """Return the results that a function has cached for positional arguments, without calling it."""
    if type(function) is CachedFunction:
        return function.results
    # The cache has no interface for this, but the garbage collector sees its table, and each key before its result.
    held, parameters = gc.get_referents(function), function.cache_parameters()
    table: dict[Any, Any] = next(each for each in reversed(held) if type(each) is dict and each is not vars(function))
    if parameters["maxsize"] is not None:
        keys = {id(key) for key in table}
        table = {key: result for key, result in reversed([*itertools.pairwise(held)]) if id(key) in keys}
    if parameters["typed"]:  # those keys end with the arguments' types
        return {}
    return {key if type(key) is tuple else (key,): result for key, result in table.items()}
