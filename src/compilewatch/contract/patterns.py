"""Apply the config's `include`, `exclude` and `overrides`, which match cases by name or by a glob pattern."""

from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from compilewatch.contract.case import Case
from compilewatch.contract.config import Config, ModelOverride

_MAX_SPELL_CHECKS = 20  # each one is slow in a large plan


def filter_cases(cases: Iterable[Case], config: Config) -> list[Case]:
    """Return the cases that match `include` and do not match `exclude`. One that emits cases filters those."""

    def matches(case: Case, patterns: list[str]) -> bool:
        return any(_name_matches(name, pattern) for pattern in patterns for name in matchable_names(case))

    included = (case for case in cases if case.source.emits_cases or matches(case, config.include or ["*"]))
    return [case for case in included if not matches(case, config.exclude)]


def override_for(name: str, config: Config) -> ModelOverride:
    """Merge all the overrides that match a name. Later ones win."""
    merged = {}
    for pattern, override in config.overrides.items():
        if _name_matches(name, pattern):
            merged.update(override.model_dump(exclude_none=True))
    return ModelOverride(**merged)


def matchable_names(case: Case) -> list[str]:
    """Return the names by which a pattern can select a case: its own, and that of its kernel or exported program."""
    kernel = case.parameters.get("kernel")
    names = (case.model, kernel, kernel and str(kernel).removesuffix("+backward"), case.parameters.get("name"))
    return [name for name in names if isinstance(name, str)]


def spelling_warnings(config: Config, names: Collection[str]) -> Iterator[str]:
    """Yield a warning for each pattern that matches nothing but is close to one of `names`.

    This is not an error, because one config is used for runs of different models.
    """
    unmatched = [
        (key, pattern)
        for key in ("include", "exclude", "overrides")
        for pattern in getattr(config, key)
        if pattern not in names and not set(pattern) & set("*?[")
    ]
    for key, pattern in unmatched[:_MAX_SPELL_CHECKS]:
        for close in get_close_matches(pattern, names, n=1, cutoff=0.8):
            yield f"`{key}` has {pattern!r}, which matches nothing. Did you mean {close!r}?"


def _name_matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)
