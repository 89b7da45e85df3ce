"""Say which graph a later process did not get from the cache, and why."""

import difflib

from compilewatch.contract.caches import CacheScenario, Scenario
from compilewatch.engine.internals.cache_lookups import Lookup
from compilewatch.stages.cache.deployment import Start

_MAX_NAMED_PARTS = 3
_MAX_SHOWN_CHARACTERS = 100


def judge_scenario(name: Scenario, first: Start, later: Start) -> CacheScenario:
    graphs, outcome = _one_per_graph(later.lookups), later.outcome
    counts = {result: sum(each.result == result for each in graphs) for result in ("hit", "miss", "bypass")}
    status: str = outcome.status
    reason = outcome.detail
    if name.startswith("changed") and status in ("eager_error", "inconclusive"):
        status, reason = "skipped", f"the changed model cannot be checked: {reason}"
    elif status == "pass" and (uncached := [each for each in graphs if each.result != "hit"]):
        reason = _explain(uncached[0], first.lookups)
        reason += f"; and {len(uncached) - 1} more" if len(uncached) > 1 else ""
        status = "pass" if name.startswith("changed") else uncached[0].result  # after a change, a miss is right
    measured = {"hits": counts["hit"], "misses": counts["miss"], "bypasses": counts["bypass"]} if graphs else {}
    return CacheScenario.model_validate(
        {"scenario": name, "status": status, "reason": reason, "warm_compile_s": later.compile_seconds, **measured}
    )


def _one_per_graph(lookups: list[Lookup]) -> list[Lookup]:
    """Return each graph's first lookup in the outer cache. A second would hit what this process itself had stored."""
    outer = [each for each in lookups if each.cache == "aotautograd"] or lookups
    return list({(each.graph, each.key): each for each in reversed(outer)}.values())[::-1]


def _explain(lookup: Lookup, earlier: list[Lookup]) -> str:
    cache = "AOTAutograd's cache" if lookup.cache == "aotautograd" else "Inductor's cache"
    if lookup.result == "bypass":
        return f"{lookup.graph} bypassed {cache}: {(lookup.bypass_reason or 'torch gave no reason').splitlines()[0]}"
    missed, candidates = f"{lookup.graph} missed {cache}", [each for each in earlier if each.cache == lookup.cache]
    if any(each.key == lookup.key for each in candidates):
        bypass = next((each for each in earlier if each.graph == lookup.graph and each.result == "bypass"), None)
        cause = _explain(bypass, []) if bypass else "it was not stored, or its guards failed"
        return f"{missed} although its key is the same: {cause}"
    candidates = [each for each in candidates if each.graph == lookup.graph] or candidates
    nearest = min(candidates, key=lambda each: len(_different_parts(each, lookup)), default=None)
    if not nearest or not (names := _different_parts(nearest, lookup)):
        return f"{missed}, and torch does not show which part of its key differs"
    described = (_describe_part(name, nearest, lookup) for name in names[:_MAX_NAMED_PARTS])
    return f"{missed}, because its key differs in {', '.join(described)}"


def _different_parts(first: Lookup, later: Lookup) -> list[str]:
    def hash_of(lookup: Lookup, name: str) -> str:
        return lookup.key_parts.get(name, ("", ""))[0]

    return [name for name in first.key_parts | later.key_parts if hash_of(first, name) != hash_of(later, name)]


def _describe_part(name: str, first: Lookup, later: Lookup) -> str:
    """Show the first line that differs. A part such as the graph's code has hundreds."""
    old, new = (each.key_parts.get(name, ("", ""))[1].splitlines() for each in (first, later))
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if tag != "equal":
            before, after = (" ".join(lines[:1]).strip() for lines in (old[start:end], new[new_start:new_end]))
            same = next((n for n, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), 0)
            shown = slice(cut := max(0, same - _MAX_SHOWN_CHARACTERS // 2), cut + _MAX_SHOWN_CHARACTERS)
            return f"{name} (`{before[shown]}` became `{after[shown]}`)"
    return name
