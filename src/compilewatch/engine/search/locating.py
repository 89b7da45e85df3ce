"""Find the lines of a model that a fault needs, and confirm them by running just those eagerly."""

import linecache
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from compilewatch.engine.graphs.graph import Capture, Step
from compilewatch.engine.internals.switches import Switch
from compilewatch.engine.search.change import Change
from compilewatch.engine.search.model_trials import ModelTrials
from compilewatch.engine.search.parts import Part, parts_around, separate_part_around
from compilewatch.engine.search.trials import Search, smallest_subset

_MAX_SUSPECT_LINES = 3
_MAX_LISTED_LINES = 20
_Parts = tuple[Part, ...]  # run eagerly together, or not at all


@dataclass(frozen=True)
class Location:
    steps: list[Step]  # the likeliest first
    eager: Change | None = None  # the parts whose running eagerly cured the model, if that was shown

    def fields(self) -> dict[str, Any]:
        """Return the fields of `Diagnosis` that say where the fault is."""
        places = dict.fromkeys((step.place.file, step.place.line) for step in self.steps if step.place)
        lines = [
            {"file": file, "line": line, "source": linecache.getline(file, line).strip() or None}
            for file, line in list(places)[:_MAX_LISTED_LINES]
        ]
        if not lines:
            return {}
        step = self.steps[0]
        caller = step.users_place if step.users_place is not step.place else None
        return {
            **lines[0],
            "module": step.module,
            "operator": step.operator or None,
            "caller_file": caller and caller.file,
            "caller_line": caller and caller.line,
            "lines": lines,
            "is_confirmed": self.eager is not None,
        }


def by_likelihood(steps: Sequence[Step], culprit: Sequence[Switch]) -> list[Step]:
    """Sort steps: the culprit's operator first, views last, else by how many share a line. The later wins a tie."""
    names = [
        name.split(".")[1]
        for each in culprit
        if each.kind != "option"
        for name in (each.name, each.origin)
        if name and "." in name
    ]
    per_line = Counter(step.place and (step.place.file, step.place.line) for step in steps)

    def likelihood(step: Step) -> tuple[Any, ...]:
        is_culprit = any(f"_{step.operator.strip('_')}_" in f"_{name}_" for name in names)
        return is_culprit, not step.is_view, step.writes, per_line[step.place and (step.place.file, step.place.line)]

    return sorted((step for step in reversed(steps) if step.place), key=likelihood, reverse=True)


class Locator:
    """`found` is the narrowest location that has been confirmed. So a search can be stopped at any time."""

    def __init__(self, model: ModelTrials, capture: Capture) -> None:
        self._model, self._steps = model, capture.steps
        self.found: Location | None = None

    def confirm(self, suspects: list[Step]) -> Search[None]:
        """Find the first suspect that the model passes without, or else those of its kind that it must do without."""
        lines = list(dict.fromkeys(step.place and step.place.line for step in suspects))[:_MAX_SUSPECT_LINES]
        for step in (step for step in suspects if step.place and step.place.line in lines):
            for change in self.narrow_changes([step])[:1]:
                if (yield from self._model.cures(change)):
                    self.found = Location(list(dict.fromkeys([step, *suspects])), change)
                    return
        # A model can meet one fault in several places.
        alike = [step for step in self._steps if suspects and step.operator == suspects[0].operator]
        for steps in filter(None, [alike, [*suspects, *alike]]):
            if not self.found:
                yield from self.search(steps, suspects)

    def search(self, steps: list[Step], suspects: Sequence[Step] = ()) -> Search[None]:
        """Find the fewest parts around these steps whose running eagerly cures the model."""
        around = {step: part for step in steps if (part := separate_part_around(step, self._model.script.texts))}

        def cures(chosen: list[_Parts]) -> Search[bool]:
            change = Change(parts=tuple(dict.fromkeys(part for parts in chosen for part in parts)))
            if is_cured := (yield from self._model.cures(change)):
                inside = by_likelihood([step for step in around if around[step] in change.parts], ())
                ordered = sorted(inside, key=lambda step: step not in suspects)
                self.found = Location(list(dict.fromkeys([*ordered, *suspects])), change)
            return is_cured

        groups = list(dict.fromkeys(self._in_every_layer(part, step) for step, part in around.items()))
        # A line that calls a module also cures that module's faults, so first try the lines that hold no others.
        outer = {part for part in set(around.values()) for step in around if part != around[step] and part.covers(step)}
        for candidates in filter(None, [[parts for parts in groups if outer.isdisjoint(parts)], groups]):
            if (yield from cures(candidates)):
                yield from smallest_subset(candidates, cures)
                return

    def narrow_changes(self, steps: list[Step]) -> list[Change]:
        """Return the ways to run one of these steps eagerly, those with the fewest operators first."""
        texts = self._model.script.texts
        ways = dict.fromkeys(self._in_every_layer(part, step) for step in steps for part in parts_around(step, texts))

        def width(parts: _Parts) -> tuple[int, bool]:
            return sum(any(part.covers(step) for part in parts) for step in self._steps), parts[0].kind != "line"

        return [Change(parts=parts) for parts in sorted(ways, key=width)]

    def _in_every_layer(self, part: Part, step: Step) -> _Parts:
        """Widen a module to all in which the step's code runs on the same shapes, because they share its fault."""
        if part.kind != "module":
            return (part,)
        paths = (each.module for each in self._steps if each.signature == step.signature and each.module)
        return tuple(dict.fromkeys(Part("module", path) for path in paths)) or (part,)
