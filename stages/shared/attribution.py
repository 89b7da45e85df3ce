"""Turn the times of several steps into the parts and the lines of a `Profile`."""

import ast
import linecache
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from compilewatch.contract.profiles import LineShare, ModelLine, StepPart
from compilewatch.engine.compile.sites import SiteFinder
from compilewatch.engine.internals.kernel_origins import Launch, OriginalOperator, Origins
from compilewatch.engine.measuring.profile.step_map import Place, StepMap
from compilewatch.engine.measuring.profile.step_times import OperatorKey, StepTimes

_LEAST_WEIGHT_MS = 1e-4  # for an operator that takes no time in eager, such as a view
_MAX_LINES_AROUND = 30
_MAX_LINE_LENGTH = 300


@dataclass
class MeasuredSide:
    name: Literal["eager", "compiled"]
    step_map: StepMap
    steps: list[StepTimes]


@dataclass
class Attribution:
    eager: MeasuredSide
    compiled: MeasuredSide
    origins: Origins
    finder: SiteFinder

    @cached_property
    def parts(self) -> list[tuple[StepPart, str | None]]:
        """Each part, with its generated code."""
        others = [*_operators(self.eager), *_operators(self.compiled), *self._breaks()]
        others += [*_overheads(self.eager), *_overheads(self.compiled)]
        return [*self._launches(), *((each, None) for each in others)]

    def lines(self) -> list[ModelLine]:
        places = {(each.file, each.line) for part, _ in self.parts for each in part.lines} | set(self._break_places)
        peak_bytes: Counter[Place] = Counter()
        for owner, size in self.compiled.step_map.peak_bytes.items():
            # A kernel's output is the result of its last operator.
            owners = [*self._by_place(self.origins.launches[owner])] if isinstance(owner, int) else [owner]
            peak_bytes.update({place: size for place in owners[-1:] if place})
        gaps = {
            place: statistics.median(sum(step.gaps[each] for each in graphs) for step in self.compiled.steps)
            for place, graphs in self._break_places.items()
        }
        return [
            ModelLine(
                file=place[0],
                line=place[1],
                text=linecache.getline(*place).rstrip()[:_MAX_LINE_LENGTH],
                modules=list(self.eager.step_map.modules[place]),
                break_ms=gaps.get(place),
                peak_mb=peak_bytes[place] / 1e6 or None,
            )
            for place in sorted(_with_their_functions(places | set(peak_bytes)))
        ]

    def _launches(self) -> Iterator[tuple[StepPart, str]]:
        steps, groups = self.compiled.steps, defaultdict(list)
        for index in sorted({index for step in steps for index in step.launches}):
            launch = self.origins.launches[index]
            groups[launch.name, launch.kind == "kernel" and launch.code, *self._by_place(launch)].append(index)
        for indices in groups.values():
            launch = self.origins.launches[indices[0]]
            ms = statistics.median(sum(sum(step.launches[each]) for each in indices) for step in steps)
            calls, lines = sum(len(steps[-1].launches[each]) for each in indices), self._shares(launch)
            yield (
                StepPart(side="compiled", kind=launch.kind, name=launch.name, ms=ms, calls=calls, lines=lines),
                launch.code,
            )

    def _shares(self, launch: Launch) -> list[LineShare]:
        """Divide a kernel among its lines, in proportion to the time that their operators take in eager."""
        by_place = self._by_place(launch)
        names = {place: sorted({each.name.rstrip("_") for each in found}) for place, found in by_place.items()}
        eager_ms = self.eager.step_map.operator_ms
        weights = {
            place: _LEAST_WEIGHT_MS + sum(eager_ms[place, each] for each in found if (place, each) not in self._called)
            for place, found in names.items()
        }
        return [
            LineShare(
                file=place[0],
                line=place[1],
                share=weights[place] / sum(weights.values()),
                operators=names[place],
                is_scalar=any(each.is_scalar for each in found),
            )
            for place, found in by_place.items()
        ]

    @cached_property
    def _called(self) -> set[tuple[Place, str]]:
        """The operators whose work a library does. A kernel may have a trifle of one, such as the bias of `addmm`."""
        calls = (self._by_place(each) for each in self.origins.launches if each.kind != "kernel")
        return {(place, each.name) for call in calls for place, found in call.items() for each in found}

    def _by_place(self, launch: Launch) -> dict[Place, list[OriginalOperator]]:
        found = defaultdict(list)
        for operator in launch.operators:
            if place := self.finder.innermost_line(operator.stack):
                found[place].append(operator)
        return found

    @cached_property
    def _break_places(self) -> dict[Place, list[int]]:
        graphs = defaultdict(list)
        for graph, stack in enumerate(self.origins.breaks):
            if (place := self.finder.innermost_line(stack)) and any(graph in each.gaps for each in self.compiled.steps):
                graphs[place].append(graph)
        return graphs

    def _breaks(self) -> Iterator[StepPart]:
        for (file, line), graphs in self._break_places.items():
            ms = statistics.median(sum(step.python_in_gaps[each] for each in graphs) for step in self.compiled.steps)
            lines = [LineShare(file=file, line=line)]
            yield StepPart(side="compiled", kind="graph break", name="graph break", ms=max(ms, 0), lines=lines)


def _operators(side: MeasuredSide) -> Iterator[StepPart]:
    groups: dict[tuple[str, Place | None, str | None], list[OperatorKey]] = defaultdict(list)
    for key in dict.fromkeys(key for step in side.steps for key in step.operators):
        groups[key[0], side.step_map.places.get(key), side.step_map.shapes.get(key)].append(key)
    for (name, place, shapes), keys in groups.items():
        ms = statistics.median(sum(step.operators.get(key, 0) for key in keys) for step in side.steps)
        lines = [LineShare(file=place[0], line=place[1], operators=[name.removeprefix("aten::")])] if place else []
        yield StepPart(side=side.name, kind="operator", name=name, ms=ms, calls=len(keys), shapes=shapes, lines=lines)


def _overheads(side: MeasuredSide) -> Iterator[StepPart]:
    for kind in list(side.steps[0].overheads):
        ms = statistics.median(step.overheads[kind] for step in side.steps)
        yield StepPart(side=side.name, kind=kind, name=kind, ms=max(ms, 0))


def _with_their_functions(places: Iterable[Place]) -> set[Place]:
    """Return these lines, and those near them in the same function."""
    found, functions = set(places), {}
    for file, line in list(found):
        if file not in functions:
            nodes = ast.walk(ast.parse("".join(linecache.getlines(file)) if file.endswith(".py") else ""))
            functions[file] = [(each.lineno, each.end_lineno or 0) for each in nodes if type(each) is ast.FunctionDef]
        first, last = max((each for each in functions[file] if each[0] <= line <= each[1]), default=(line, line))
        around = range(max(first, line - _MAX_LINES_AROUND), min(last, line + _MAX_LINES_AROUND) + 1)
        found.update((file, each) for each in (first, *around))
    return found
