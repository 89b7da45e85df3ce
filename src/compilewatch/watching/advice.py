"""Turn the sites that the engine found into the contract's events, each with its explanation and its cure."""

from collections import defaultdict
from typing import Any

from compilewatch.contract.measurements import DynamoEvent
from compilewatch.engine.compile.causes import BreakCause, RecompileCause
from compilewatch.watching.break_advice import cure_for_break, cure_for_skipped_frame, explain_break
from compilewatch.watching.recompile_advice import cure_for_recompile, explain_recompile

Site = dict[str, Any]  # the fields of engine/compile/sites.py's `Site`


def advised(kind: str, sites: list[Site]) -> list[DynamoEvent]:
    """Return an event for each site. `kind` is graph_break, recompile or skipped_frame."""
    advice = _on_recompiles(sites) if kind == "recompile" else [_on_break(kind, site) for site in sites]
    return [
        DynamoEvent(**{key: site[key] for key in site if key != "cause"}, explanation=explanation, cure=cure)
        for site, (explanation, cure) in zip(sites, advice, strict=True)
    ]


def _on_break(kind: str, site: Site) -> tuple[str, str | None]:
    cause = BreakCause(**site["cause"])
    cure = cure_for_break(cause) if kind == "graph_break" else cure_for_skipped_frame(cause)
    return explain_break(cause, site["reason"]), cure


def _on_recompiles(sites: list[Site]) -> list[tuple[str, str | None]]:
    causes = [RecompileCause(**site["cause"]) for site in sites]
    by_frame: dict[object, list[RecompileCause]] = defaultdict(list)
    for site, cause in zip(sites, causes, strict=True):
        by_frame[site["file"], site["line"]] += [cause] * site["count"]
    return [
        (explain_recompile(cause, site["reason"]), cure_for_recompile(cause, by_frame[site["file"], site["line"]]))
        for site, cause in zip(sites, causes, strict=True)
    ]
