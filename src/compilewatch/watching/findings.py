"""Sum up what the processes of a watched program logged, for each compiled function."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from compilewatch.contract.measurements import CompiledFunction, DynamoEvent, ProgramFinding
from compilewatch.watching.cures import explain_graph_break, explain_recompile

Event = dict[str, Any]  # see engine/watch/process_log.py
_MAX_FINDINGS = 200  # of one kind, for one function


class FunctionLog:
    """The events of one compiled function on one rank."""

    def __init__(self, events: list[Event], stored_folder: str, started: float) -> None:
        self._name, self._file, self._line = events[0]["function"]
        self.rank = int(rank) if (rank := events[0]["rank"] or "").isdecimal() else None
        self._stored_folder, self._started = stored_folder, started
        self._events: dict[str, list[Event]] = defaultdict(list)
        for event in events:
            self._events[event["kind"]].append(event)
        self.counts: Counter[str] = Counter()
        for counter in self._events["counter"]:
            self.counts[counter["name"]] += counter["value"]

    def summary(self) -> CompiledFunction:
        compiles = self._events["compile"]
        cache = sum((Counter(each["cache"]) for each in compiles), Counter[str]())
        return CompiledFunction(
            function=self._name,
            file=self._file,
            line=self._line,
            rank=self.rank,
            calls=self.counts["calls"],
            checked_calls=self.counts["checked"],
            checked_gradients=self.counts["gradients checked"],
            wrong_calls=self.counts["wrong"],
            refused_calls=sum(self._refusals("unchecked").values()),
            eager_calls=self.counts["eager"],
            graph_breaks=sum(each.count for each in self.sites("graph_break")),
            recompiles=sum(each.count for each in self.sites("recompile")),
            limit_call=min((each["call"] for each in self._events["limit"]), default=None),
            compile_s=sum(each["seconds"] for each in compiles),
            last_compile_call=compiles[-1]["call"] if compiles else None,
            last_compile_at_s=compiles[-1]["time"] - self._started if compiles else None,
            checking_s=self.counts["checking microseconds"] / 1e6,
            cache_hits=cache["hit"],
            cache_misses=cache["miss"] + cache["bypass"],
        )

    def sites(self, kind: str) -> list[DynamoEvent]:
        """Return one entry per line and reason. A graph break that a recompile meets again counts once."""
        return [site for site, _ in self._sites_with_first_calls(kind)]

    def findings(self) -> Iterator[ProgramFinding]:
        saved = {each["call"]: f"{self._stored_folder}/{each['file']}" for each in self._events["saved"]}
        not_saved = {
            each["call"]: f" The call could not be saved: {each['detail']}" for each in self._events["not saved"]
        }
        for kind in ("mismatch", "error"):
            for event in self._events[kind]:
                detail = event["detail"] + not_saved.get(event["call"], "")
                yield self._finding(kind, event["call"], detail, saved_case=saved.get(event["call"]))
        explainers = {"graph_break": explain_graph_break, "recompile": explain_recompile}
        for kind in ("graph_break", "recompile", "skipped_frame"):
            for site, call in self._sites_with_first_calls(kind)[:_MAX_FINDINGS]:
                detail, cure = explainers.get(kind, explain_graph_break)(site.reason)
                place = {"file": site.file, "line": site.line} if site.file else {}
                yield self._finding(kind, call, detail, cure=cure, count=site.count, **place)
        for event in self._events["limit"][:1]:
            detail = f"it hit the recompile limit, and {self.counts['eager']} calls ran eagerly"
            cure = "Remove the cause of its recompiles, or raise torch._dynamo.config.recompile_limit."
            yield self._finding("recompile_limit", event["call"], detail, cure=cure, count=self.counts["eager"])
        if self.counts["eager"] and not self._events["limit"]:
            detail = "no compiled code ran: Dynamo captured no graph for these calls, or compiling was turned off"
            cure = "Remove its graph breaks. After one, Dynamo leaves torch's own modules to eager."
            cure_if_known = cure if self.sites("graph_break") else None
            yield self._finding("eager_fallback", None, detail, cure=cure_if_known, count=self.counts["eager"])
        for counter, what in (("unchecked", "calls"), ("gradients unchecked", "gradients")):
            for reason, count in self._refusals(counter).items():
                yield self._finding("unchecked", None, f"{what} were not checked, because {reason}", count=count)

    def _finding(self, kind: Any, call: int | None, detail: str, **fields: Any) -> ProgramFinding:
        place = {"file": self._file, "line": self._line}
        return ProgramFinding(
            kind=kind, function=self._name, rank=self.rank, call=call, detail=detail, **place | fields
        )

    def _refusals(self, counter: str) -> dict[str, int]:
        prefix = f"{counter}: "
        return {name.removeprefix(prefix): count for name, count in self.counts.items() if name.startswith(prefix)}

    def _sites_with_first_calls(self, kind: str) -> list[tuple[DynamoEvent, int]]:
        limit_calls = {each["call"] for each in self._events["limit"]}
        groups: dict[object, list[Event]] = defaultdict(list)
        for event in self._events[kind]:
            site = event["site"]
            if kind == "graph_break" or event["call"] not in limit_calls:  # that call has its own finding
                groups[site["file"], site["line"], site["reason"]].append(event)
        combine: Any = max if kind == "graph_break" else sum
        return [
            (
                DynamoEvent(**group[0]["site"] | {"count": combine(each["site"]["count"] for each in group)}),
                group[0]["call"],
            )
            for group in groups.values()
        ]
