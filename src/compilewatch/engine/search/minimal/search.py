"""Search for the smallest program that shows a fault: fewer operators first, and then simpler inputs."""

import math
from dataclasses import replace
from functools import partial

from compilewatch.engine.graphs.graph import Graph, Step
from compilewatch.engine.search.minimal.inputs import is_contiguous
from compilewatch.engine.search.minimal.program import Program
from compilewatch.engine.search.minimal.running import check_program
from compilewatch.engine.search.minimal.script import CompileSettings
from compilewatch.engine.search.trials import Search, Symptom, Trials, smallest_subset

_FEW_OPERATORS = 16
_SMALL_SIZES = (1, 2, 4, 16, 64)  # 16 floats fill the widest vector registers, which some faults need


class Minimizer:
    """`found` has each program that showed the fault, the smallest last. So the search can be stopped at any time."""

    def __init__(self, trials: Trials, settings: CompileSettings, fault: Symptom) -> None:
        self._trials, self._settings, self._fault = trials, settings, fault
        self._tried: set[Program] = set()
        self.found: list[tuple[Program, Symptom]] = []
        self.has_fewest_operators = False

    @property
    def best(self) -> Program:
        return self.found[-1][0]

    def search(self, graphs: list[Graph]) -> Search[None]:
        if not (yield from self._find_graph(graphs)):
            return
        yield from smallest_subset(self.best.operators, self._shows_with_steps)
        self.has_fewest_operators = True
        if (fewer := replace(self.best, returns_intermediates=False)).outputs != self.best.outputs:
            yield from self._shows(fewer)
        if self.best.needs_gradients and self.found[-1][1].kind != "gradient":
            yield from self._shows(replace(self.best, trains=False))
        yield from self._use_random_inputs()
        if (yield from self._simplify_layout()):
            yield from self._shrink()

    def shows_in_any_code(self) -> Search[bool]:
        """Return whether `x + 1` has the fault too. Then the operator that is left was only the last one standing."""
        tensors = [*self.best.input_tensors.values()]
        if len(self.best.operators) > 1 or not tensors:
            return False
        plain = replace(tensors[0], shape=(8,), strides=(1,), offset=0, dtype="torch.float32", storage=None)
        step = Step("v1", "add", "v0 + 1", ("v0",))
        graph = Graph([step], {"v1"}, executions=[replace(self.best.executions[-1], values={"v0": plain})])
        control = Program(graph, (0,) * len(self.best.calls), (step,), random_inputs=frozenset({"v0"}))
        symptom = yield from self._check(control)
        return symptom.shows(self._fault)

    def _check(self, program: Program) -> Search[Symptom]:
        return self._trials.run(str(program), partial(check_program, program, self._settings, self._trials.job))

    def _shows(self, program: Program) -> Search[bool]:
        """Return whether a new program shows the fault. If it does, it is now the best."""
        if program in self._tried or not program.steps:
            return False
        self._tried.add(program)
        symptom = yield from self._check(program)
        if shows := symptom.shows(self._fault):
            self.found.append((program, symptom))
        return shows

    def _shows_with_steps(self, steps: list[Step]) -> Search[bool]:
        program = self.best.with_steps(steps)
        return program == self.best or (yield from self._shows(program))

    def _find_graph(self, graphs: list[Graph]) -> Search[bool]:
        """Find a graph that shows the fault by itself. Some need an earlier call, whose values the compiler keeps."""
        graphs = [graph for graph in graphs if self._fault.call in (None, graph.executions[-1].call)]
        programs = [Program(graph, (len(graph.executions) - 1,)) for graph in reversed(graphs)]
        programs += [Program(graph, (0, 1)) for graph in graphs if len(graph.executions) > 1]
        for program in programs:
            steps = program.with_steps(program.graph.steps).operators
            half = math.ceil(len(steps) / 2)  # if a half shows the fault, that saves the longest compile of all
            for part in [steps[:half], steps[half:], steps] if len(steps) > _FEW_OPERATORS else [steps]:
                if (yield from self._shows(program.with_steps(part))):
                    return True
        return False

    def _use_random_inputs(self) -> Search[None]:
        names = list(self.best.input_tensors)

        def shows_with_own_values(own: list[str]) -> Search[bool]:
            return self._shows(replace(self.best, random_inputs=frozenset(names) - set(own)))

        if not names or (yield from shows_with_own_values([])):
            return
        if not (yield from self._shows(replace(self.best, random_inputs=frozenset(names), keeps_bounds=True))):
            yield from smallest_subset(names, shows_with_own_values)

    def _simplify_layout(self) -> Search[bool]:
        """Return whether the inputs now lie densely in memories of their own, so that their sizes can change."""
        tensors = self.best.input_tensors.values()
        storages = [each.storage for each in tensors if each.storage]
        if all(map(is_contiguous, tensors)) and len(set(storages)) == len(storages):
            self.found.append((replace(self.best, layout="contiguous"), self.found[-1][1]))
            return True
        return (yield from self._shows(replace(self.best, layout="contiguous"))) or (
            yield from self._shows(replace(self.best, layout="permuted"))
        )

    def _shrink(self) -> Search[None]:
        """Make dimensions shorter. Those of equal size stay equal, since operators often require that."""
        sizes = sorted({size for each in self.best.input_tensors.values() for size in each.shape if size > 1})

        def shows_with_limit(chosen: list[int], limit: int) -> Search[bool]:
            new_sizes = dict(self.best.sizes)
            changes = {size: limit for size in chosen if new_sizes.get(size, size) > limit}
            return bool(changes) and (
                yield from self._shows(replace(self.best, sizes=tuple(sorted((new_sizes | changes).items()))))
            )

        for limit in _SMALL_SIZES:
            if (yield from shows_with_limit(sizes, limit)):
                break
        for size in reversed(sizes) if len(sizes) > 1 else ():
            for limit in _SMALL_SIZES:
                if (yield from shows_with_limit([size], limit)):
                    break
