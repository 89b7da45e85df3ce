"""The changes that tune tries."""

import re
from collections import Counter
from collections.abc import Iterator

from compilewatch.contract.profiles import Profile
from compilewatch.engine.search.change import Change
from compilewatch.engine.subjects.model import Model

_LEAST_LOSS = 0.05  # of the compiled step; a graph break costs something too
_MOST_MODULES = 2


def changes_for(model: Model, profile: Profile | None) -> Iterator[tuple[str, Change]]:
    """Yield what may help, with a name. What most often helps comes first, and what compiles slowly last."""
    has_convolutions = not profile or any("conv" in part.name for part in profile.parts)
    yield "reduce-overhead", Change(settings={"mode": "reduce-overhead"})
    yield "freezing", Change(settings={"options": {"freezing": True}})
    if has_convolutions:
        yield "channels-last", Change(settings={"channels_last": True})
    if profile and not model.variant.fullgraph:
        for pattern in _modules_that_lose(profile):
            yield f"{pattern} uncompiled", Change(settings={"uncompiled": [pattern]})
    if has_convolutions:
        yield "no layout optimization", Change(settings={"options": {"layout_optimization": False}})
    yield "cpp-wrapper", Change(settings={"options": {"cpp_wrapper": True}})
    if model.device.is_accelerator:
        yield "coordinate descent", Change(settings={"options": {"coordinate_descent_tuning": True}})
    yield "max-autotune", Change(settings={"mode": "max-autotune"})


def _modules_that_lose(profile: Profile) -> list[str]:
    """Return patterns for the modules whose own lines are slower compiled. One stands for all the repeated layers."""
    modules = {(each.file, each.line): each.modules for each in profile.lines}
    lost_ms = Counter[str]()
    for part in profile.parts:
        for share in part.lines:
            patterns = {re.sub(r"(?<=\.)\d+(?=\.)", "*", name) for name in modules[share.file, share.line]}
            ms = part.ms * share.share * (1 if part.side == "compiled" else -1)
            lost_ms.update(dict.fromkeys(patterns, ms / max(len(patterns), 1)))
    return [name for name, ms in lost_ms.most_common(_MOST_MODULES) if ms > _LEAST_LOSS * profile.compiled_ms]
