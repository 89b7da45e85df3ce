"""Sum up what the processes of a watched program logged, for each compiled function."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from compilewatch.contract.measurements import CompiledFunction, DynamoEvent, ProgramFinding
from compilewatch.engine.watch.process_log import Counts, Event
from compilewatch.watching.advice import advised
from compilewatch.watching.cures import Cure, asks_nothing
from compilewatch.watching.times import call_times

_MAX_FINDINGS = 200  # of one kind, for one function
_CHECK_IT_APART = "Check it on its own with compilewatch.check, or accept that it is unchecked with --no-check."
_RUN_LONGER = "Let the program run for a few more steps."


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
            calls=self.counts[Counts.CALLS],
            checked_calls=self.counts[Counts.CHECKED],
            checked_gradients=self.counts[Counts.GRADIENTS_CHECKED],
            wrong_calls=self.counts[Counts.WRONG],
            refused_calls=self.counts[Counts.UNCHECKED],
            eager_calls=self.counts[Counts.EAGER],
            graph_breaks=sum(each.count for each in self.sites("graph_break")),
            recompiles=sum(each.count for each in self.sites("recompile")),
            limit_call=min((each["call"] for each in self._events["limit"]), default=None),
            compile_s=sum(each["seconds"] for each in compiles),
            last_compile_call=compiles[-1]["call"] if compiles else None,
            last_compile_at_s=compiles[-1]["time"] - self._started if compiles else None,
            checking_s=self.counts[Counts.CHECKING_MICROSECONDS] / 1e6,
            cache_hits=cache["hit"],
            cache_misses=cache["miss"] + cache["bypass"],
            **call_times(self._events["times"]),
            called_by=next((each["caller"] for each in self._events["caller"]), None),
        )

    def sites(self, kind: str) -> list[DynamoEvent]:
        """Return one entry per line and reason. A graph break that a recompile meets again counts once."""
        return [site for site, _ in self._sites_with_first_calls(kind)]

    def findings(self) -> Iterator[ProgramFinding]:
        saved = {each["call"]: f"{self._stored_folder}/{each['file']}" for each in self._events["saved"]}
        not_saved = {
            each["call"]: f" (the call could not be saved: {each['detail']})"
            for each in self._events["not saved"]
            if not saved
        }
        for kind in ("mismatch", "error"):
            for event in self._events[kind]:
                detail = event["detail"] + not_saved.get(event["call"], "")
                yield self._finding(kind, event["call"], detail, saved_case=saved.get(event["call"]))
        for kind in ("graph_break", "recompile", "skipped_frame"):
            for site, call in self._sites_with_first_calls(kind)[:_MAX_FINDINGS]:
                fields = {"cure": site.cure, "count": site.count, "seconds": site.seconds}
                place = {"file": site.file, "line": site.line} if site.file else {}
                yield self._finding(kind, call, site.explanation or site.reason, **fields, **place)
        for event in self._events["limit"][:1]:
            detail = f"it hit the recompile limit, and {self.counts[Counts.EAGER]} calls ran eagerly"
            fields = {"cure": self._cure_for_the_limit(), "seconds": self._seconds_outside_graphs(None)}
            yield self._finding("recompile_limit", event["call"], detail, count=self.counts[Counts.EAGER], **fields)
        if self.counts[Counts.EAGER] and not self._events["limit"]:
            detail = "no compiled code ran: Dynamo captured no graph for these calls, or compiling was turned off"
            has_a_cure = any(site.cure and not asks_nothing(site.cure) for site in self.sites("graph_break"))
            cure_if_known = Cure.NO_GRAPH.value if has_a_cure else None
            yield self._finding("eager_fallback", None, detail, cure=cure_if_known, count=self.counts[Counts.EAGER])
        for counter, what in ((Counts.UNCHECKED, "calls"), (Counts.GRADIENTS_UNCHECKED, "gradients")):
            for (reason, cure), count in self._refusals(counter).most_common():
                yield self._finding(
                    "unchecked", None, f"{what} were not checked, because {reason}", cure=cure, count=count
                )
        if self.has_only_graph_checks:
            [((reason, _), count)] = self._refusals(Counts.NOT_REPLAYED).most_common(1)
            detail = f"its graphs were checked, but its Python was not replayed, because {reason}"
            yield self._finding(
                "unchecked", None, f"{detail}. A stale guard or a lost side effect would not show", count=count
            )

    @property
    def has_only_graph_checks(self) -> bool:
        return bool(
            self.counts[Counts.CHECKED] and self.counts[Counts.NOT_REPLAYED] and not self.counts[Counts.REPLAYED]
        )

    def gap(self) -> str | None:
        """Say what ran as compiled code and was never checked, why, and what to do. Return None if nothing did."""
        name = self._name if self.rank is None else f"{self._name} on rank {self.rank}"
        counts = self.counts
        if missing := counts[Counts.GRAPHS] - counts[Counts.CHECKED_GRAPHS]:
            part = f"{missing} of the {counts[Counts.GRAPHS]} graphs of " if counts[Counts.CHECKED_GRAPHS] else ""
            what, counter = f"{part}{name} {'were' if part and missing > 1 else 'was'}", Counts.UNCHECKED
        elif missing := counts[Counts.BACKWARD_GRAPHS] - counts[Counts.CHECKED_BACKWARD_GRAPHS]:
            part = "some" if counts[Counts.CHECKED_BACKWARD_GRAPHS] else "the"
            what, counter = f"{part} gradients of {name} were", Counts.GRADIENTS_UNCHECKED
        elif counts[Counts.UNJUDGED]:
            what, counter = f"the results of {name} were", Counts.UNJUDGED
        else:
            return None
        for (reason, cure), _ in self._refusals(counter).most_common(1):
            return f"{what} not checked, because {reason}. {cure or _CHECK_IT_APART}"
        return f"{what} not checked, because the program ended first. {_RUN_LONGER}"

    def _finding(self, kind: Any, call: int | None, detail: str, **fields: Any) -> ProgramFinding:
        place = {"file": self._file, "line": self._line}
        return ProgramFinding(
            kind=kind, function=self._name, rank=self.rank, call=call, detail=detail, **place | fields
        )

    def _refusals(self, name: str) -> Counter[tuple[str, str | None]]:
        """Return a counter's values by reason and cure."""
        found: Counter[tuple[str, str | None]] = Counter()
        for counter in (each for each in self._events["counter"] if each["name"] == name and each["value"]):
            found[tuple(counter["reason"])] += counter["value"]
        return found

    def _sites_with_first_calls(self, kind: str) -> list[tuple[DynamoEvent, int]]:
        limit_calls = {each["call"] for each in self._events["limit"]}
        groups: dict[object, list[Event]] = defaultdict(list)
        for event in self._events[kind]:
            site = event["site"]
            if kind == "graph_break" or event["call"] not in limit_calls:  # that call has its own finding
                groups[site["file"], site["line"], site["reason"]].append(event)
        combine: Any = max if kind == "graph_break" else sum
        sites = []
        for first, *others in groups.values():
            site, alike = first["site"], [each["site"] for each in (first, *others)]
            seconds = sum(each["seconds"] for each in alike)
            if kind == "graph_break":
                seconds += self._seconds_outside_graphs([site["file"], site["line"]])
            elif kind == "skipped_frame":  # which of them took the time is not known
                seconds += self._seconds_outside_graphs(None) / len(groups)
            sites.append(site | {"count": combine(each["count"] for each in alike), "seconds": seconds})
        return list(zip(advised(kind, sites), (group[0]["call"] for group in groups.values()), strict=True))

    def _seconds_outside_graphs(self, after: list[Any] | None) -> float:
        counters = (each for each in self._events["counter"] if each["name"] == Counts.OUTSIDE_MICROSECONDS)
        return float(sum(each["value"] for each in counters if each["reason"] == after) / 1e6)

    def _cure_for_the_limit(self) -> str:
        """Return the cure of the cause with the most recompiles, if one keeps coming back."""
        counts: Counter[str | None] = Counter()
        for site in self.sites("recompile"):
            counts[site.cure] += site.count
        recurring = (cure for cure, count in counts.most_common() if cure and count > 1 and not asks_nothing(cure))
        return next(recurring, Cure.RAISE_LIMIT.value)
