"""Choose what to compare after a call: everything that the program could notice."""

from collections import defaultdict
from collections.abc import Iterator, Set
from itertools import combinations
from typing import Any

import torch

from compilewatch.engine.checking.snapshot import share_elements, strides_of
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals import replay
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.internals.torch_state import read_depths, read_settings
from compilewatch.engine.process.phases import describe_error
from compilewatch.engine.replay.descriptions import LengthPath, RequiresGradPath, type_path
from compilewatch.engine.replay.recording import Replay
from compilewatch.engine.replay.results import Results
from compilewatch.engine.watch.suspects import ABSENT, SuspectValues, are_equal

_MAX_VIEWS = 64  # of one storage; a flat buffer of all weights has more, and a call does not rearrange those


def compare_values(eager: Replay, real: Results, changed: Set[str] = frozenset()) -> SuspectValues:
    """Compare the outputs, the state and torch's settings.

    A plain value that eager leaves alone counts only if the real call is known to have `changed` it. The compiler or
    another thread may have done so instead.
    """
    suspects, expected = SuspectValues(), eager.results
    for path in expected.outputs | real.outputs:
        suspects.compare("output", path, expected.outputs.get(path, ABSENT), real.outputs.get(path, ABSENT))
    for path in _state_that_must_match(eager, real, changed):
        if isinstance(path, RequiresGradPath) and any(_get(each, path) is None for each in (expected, real)):
            continue
        before = eager.before.get(path) if path in eager.kept_tensors else None
        suspects.compare("buffer", path, _get(expected, path), _get(real, path), before)
    for path, value in () if eager.asks_whether_compiled else expected.about_outputs.items():
        # `structural_mismatch` tells whether a gradient is lost.
        actual = real.about_outputs.get(path, ABSENT)
        if actual is not ABSENT and (not isinstance(path, RequiresGradPath) or (value, actual) == (False, True)):
            suspects.compare("buffer", path, value, actual)
    for name, value in expected.settings.items():
        if "cache" not in name:  # a replay turns autocast's cache off
            suspects.compare("buffer", name, str(value), str(real.settings[name]))
    return suspects


def state_left_behind(eager: Replay) -> Verdict | None:
    """Compare torch's settings and contexts, as the real call has just left them, with a replay from before it."""
    now = read_settings() | read_depths()
    for name, value in (eager.results.settings | eager.depths).items():
        if "cache" not in name and now[name] != value:
            return Verdict("mismatch", f"{name} is {now[name]}, and {value} in eager", "mutation", tensor=name)
    return None


def changes_or_returns_anything(eager: Replay) -> bool:
    results = eager.results
    has_outputs = any(each is not None for each in results.outputs.values())
    return has_outputs or any(not are_equal(eager.before.get(path), each) for path, each in results.state.items())


def structural_mismatch(eager: Replay, real: Results, differentiable: set[str]) -> Verdict | None:
    """Compare which results share memory, and whether the outputs that are `differentiable` in eager still are."""
    for path in sorted(differentiable):
        if torch.is_tensor(output := real.outputs.get(path)) and output.grad_fn is None:
            is_an_input = any(output is each for each in real.state.values())
            if not (output.requires_grad and is_an_input):
                return Verdict("mismatch", f"{path} passes a gradient on only in eager", "gradient", tensor=path)
    expected, actual = eager.results.values(), real.values()
    both = [path for path, each in expected.items() if has_plain_storage(each) and has_plain_storage(actual.get(path))]
    # The tensors that were there before may have been recorded apart, if they are far apart in a large storage.
    new = {path for path in both if path not in eager.kept_tensors}
    if eager.asks_whether_compiled:
        both = [path for path in both if path in real.outputs or path not in new]
    in_eager, in_real = (set(_overlapping(values, both, new)) for values in (expected, actual))
    for first, second in sorted(in_eager ^ in_real):
        values, where = (expected, "in eager") if (first, second) in in_eager else (actual, "when compiled")
        if share_elements(values[first], values[second]):
            return Verdict("mismatch", f"{first} and {second} share memory only {where}", "aliasing", tensor=second)
    return None


def other_strides(eager: Replay, real: Results) -> Verdict | None:
    for path, expected in eager.results.outputs.items():
        actual: Any = real.outputs.get(path)
        if has_plain_storage(expected) and has_plain_storage(actual) and strides_of(actual) != strides_of(expected):
            detail = (
                f"{path} has strides {actual.stride()}, and {expected.stride()} in eager. The caller uses as_strided"
            )
            return Verdict("mismatch", detail, "structure", tensor=path)
    return None


def _state_that_must_match(eager: Replay, real: Results, changed: Set[str]) -> Iterator[str]:
    expected = eager.results.state
    if eager.asks_whether_compiled:  # for example, it may fill a cache only when it is not compiled
        yield from (path for path in expected if path in eager.kept_tensors and path in real.state)
        return
    for path in expected | real.state:
        value = expected.get(path, ABSENT)
        is_changed_by_eager = path not in eager.kept_tensors and not are_equal(eager.before.get(path, ABSENT), value)
        is_new = value is ABSENT and type_path(path) in changed  # a tensor is not among the `changed` itself
        if is_changed_by_eager or path in changed or is_new or (path in real.state and torch.is_tensor(value)):
            yield path


def _get(results: Results, path: str) -> Any:
    return results.state.get(path, 0 if isinstance(path, LengthPath) else ABSENT)


def _overlapping(values: dict[str, Any], paths: list[str], new: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the pairs of tensors whose ranges of memory overlap, and of which one at least is `new`."""
    by_storage = defaultdict(list)
    for path in paths:
        by_storage[replay.storage_id(values[path])].append(path)
    for views in (each for each in by_storage.values() if 1 < len(each) <= _MAX_VIEWS):
        spans = {path: _byte_range(values[path]) for path in views}
        for a, b in combinations(views, 2):
            if (a in new or b in new) and spans[a].start < spans[b].stop and spans[b].start < spans[a].stop:
                yield a, b


def _byte_range(tensor: torch.Tensor) -> range:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    start = int(tensor.storage_offset())
    return range(start * tensor.element_size(), (start + last + 1) * tensor.element_size())


def raises_only_in_eager(error: Exception) -> Verdict:
    detail = f"the compiled code returns a result where eager raises {describe_error(error)}"
    return Verdict("mismatch", detail, "structure", tensor=type(error).__name__)
