"""Give a replay its own copy of a function that `functools.lru_cache` wraps, with the results so far.

Dynamo ignores such a cache. Its results then differ from eager's if the function depends on anything but its arguments,
or has side effects. Nor does a compiled call fill the cache, so what eager would have put there is kept beside it.
"""

import functools
import gc
import itertools
import operator
import types
from collections.abc import Iterable
from typing import Any

import torch

from compilewatch.engine.internals.replay import storage_id
from compilewatch.engine.origins import Origin, origin_of_module
from compilewatch.engine.replay.closures import PLAIN

CACHED_FUNCTION = type(functools.cache(len))
_MAX_KEPT = 128  # results of one function; a smaller cache may have dropped one during calls that were not checked
_MAX_KEPT_BYTES = 1 << 16  # of one tensor


class CachedFunction:
    """Stands for a cached function. `results` is keyed by the positional arguments."""

    __slots__ = ("__wrapped__", "original", "results")  # so that a saved call does not take them for the program's
    __wrapped__: Any
    original: Any  # the program's own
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


class _BypassedResults(dict[Any, Any]):
    """What eager would have cached. It stands in for the function's `cache_clear`, which must empty it too."""

    def __init__(self, function: Any) -> None:
        self._clear_cache = function.cache_clear

    def __call__(self) -> None:
        self.clear()
        self._clear_cache()


def keep_bypassed_results(copies: Iterable[CachedFunction], state: Iterable[Any]) -> None:
    """Keep what a replay has cached for later ones. A result that may be part of its `state` would go stale."""
    storages = set(map(storage_id, state))
    for copy in copies:
        function, parameters = copy.original, copy.original.cache_parameters()
        may_drop = parameters["maxsize"] is not None and parameters["maxsize"] < _MAX_KEPT
        if may_drop or parameters["typed"] or origin_of_module(function.__module__) is not Origin.USER:
            continue
        known = cached_results(function)
        for key, result in copy.results.items():
            if key not in known and _stands_alone(key, None) and _stands_alone(result, storages):
                kept = vars(function).setdefault("cache_clear", _BypassedResults(function))
                if type(kept) is _BypassedResults and len(kept) < _MAX_KEPT:
                    kept[key] = result


def _stands_alone(value: Any, storages: set[int | None] | None) -> bool:
    """Return whether a value is a constant or, given the `storages` that others use, a small tensor of its own."""
    if type(value) is tuple:
        return all(_stands_alone(each, storages) for each in value)
    if type(value) is torch.Tensor and storages is not None and (storage := storage_id(value)):
        is_small = value.untyped_storage().nbytes() <= _MAX_KEPT_BYTES
        return is_small and not value.requires_grad and storage not in storages
    return type(value) in PLAIN or type(value) in (torch.dtype, torch.device, torch.Size)


def cached_results(function: Any) -> dict[Any, Any]:
    """Return the results that a function would have cached in eager for positional arguments, without calling it."""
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
    bypassed = function.cache_clear if type(function.cache_clear) is _BypassedResults else {}
    return {key if type(key) is tuple else (key,): result for key, result in table.items()} | bypassed
