"""Search for the smallest subgraph that shows a fault: fewer operators first, and then simpler inputs."""

import math
from dataclasses import replace
from functools import partial

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.devices import Device
from compilewatch.engine.graphs.graph import Graph, Step
from compilewatch.engine.graphs.subgraph import Subgraph
from compilewatch.engine.scripts.minimal_inputs import is_contiguous
from compilewatch.engine.scripts.minimal_running import check_subgraph
from compilewatch.engine.search.trials import Search, Trials, smallest_subset
from compilewatch.engine.variant import Variant

_FEW_OPERATORS = 16
_SMALL_SIZES = (1, 2, 4, 16, 64)  # 16 floats fill the widest vector registers, which some faults need


class Minimizer:
    """`found` has each subgraph that showed the fault, the smallest last. So the search can be stopped at any time."""

    def __init__(self, trials: Trials, variant: Variant, device: Device, fault: Verdict) -> None:
        self._trials, self._variant, self._device, self._fault = trials, variant, device, fault
        self._tried: set[Subgraph] = set()
        self.found: list[tuple[Subgraph, Verdict]] = []
        self.has_fewest_operators = False

    @property
    def best(self) -> Subgraph:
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
        graph = Graph([step], {"v1"}, runs=[replace(self.best.runs[-1], values={"v0": plain})])
        control = Subgraph(graph, (0,) * len(self.best.calls), (step,), random_inputs=frozenset({"v0"}))
        verdict = yield from self._check(control)
        return verdict.shows(self._fault)

    def _check(self, subgraph: Subgraph) -> Search[Verdict]:
        return self._trials.run(str(subgraph), partial(check_subgraph, subgraph, self._variant, self._device))

    def _shows(self, subgraph: Subgraph) -> Search[bool]:
        """Return whether a new subgraph shows the fault. If it does, it is now the best."""
        if subgraph in self._tried or not subgraph.steps:
            return False
        self._tried.add(subgraph)
        verdict = yield from self._check(subgraph)
        if shows := verdict.shows(self._fault):
            self.found.append((subgraph, verdict))
        return shows

    def _shows_with_steps(self, steps: list[Step]) -> Search[bool]:
        subgraph = self.best.with_steps(steps)
        return subgraph == self.best or (yield from self._shows(subgraph))

    def _find_graph(self, graphs: list[Graph]) -> Search[bool]:
        """Find a graph that shows the fault by itself. Some need an earlier call, whose values the compiler keeps."""
        graphs = [graph for graph in graphs if self._fault.call in (None, graph.runs[-1].call)]
        subgraphs = [Subgraph(graph, (len(graph.runs) - 1,)) for graph in reversed(graphs)]
        subgraphs += [Subgraph(graph, (0, 1)) for graph in graphs if len(graph.runs) > 1]
        for subgraph in subgraphs:
            steps = subgraph.with_steps(subgraph.graph.steps).operators
            half = math.ceil(len(steps) / 2)  # if a half shows the fault, that saves the longest compile of all
            for part in [steps[:half], steps[half:], steps] if len(steps) > _FEW_OPERATORS else [steps]:
                if (yield from self._shows(subgraph.with_steps(part))):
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
