"""A candidate for the minimal script: some steps of a graph, and how their inputs are made."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from compilewatch.engine.graphs.graph import Graph, GraphRun, Step, TensorInfo

_MAX_NAMED = 6


@dataclass(frozen=True)
class Subgraph:
    """A part of a graph. A value that comes from a step which was left out is an input, as it was in eager."""

    graph: Graph
    calls: tuple[int, ...]  # indexes of `graph.runs`
    steps: tuple[Step, ...] = ()
    returns_intermediates: bool = True  # whether it returns all that the rest of the graph used
    trains: bool = True
    random_inputs: frozenset[str] = frozenset()  # the others hold the model's own values
    keeps_bounds: bool = False  # whether random floats have the range of the model's own, or are normally distributed
    layout: Literal["exact", "permuted", "contiguous"] = "exact"
    sizes: tuple[tuple[int, int], ...] = ()  # each size of a dimension that is changed, and its new size

    def __str__(self) -> str:
        names = [step.operator for step in self.operators]
        shown = ", ".join(names) if len(names) <= _MAX_NAMED else f"{len(names)} operators, {names[0]} to {names[-1]}"
        shapes = [self.resized(each.shape) for each in self.input_tensors.values()]
        return f"{shown}, on {'its own' if self.holds_values else 'random'} inputs {shapes[:_MAX_NAMED]}"

    def with_steps(self, wanted: Iterable[Step]) -> Self:
        """Return the subgraph with those of these steps that can be written down, with the inputs that they need."""
        wanted, steps, names = set(wanted), [], set()
        for step in self.graph.steps:
            has_inputs = all(name in names or name in self.runs[-1].values for name in step.uses)
            if step.code and has_inputs and (step in wanted or step.unpacks in names):
                steps.append(step)
                names.add(step.name)
        return replace(self, steps=tuple(steps))

    @property
    def runs(self) -> list[GraphRun]:
        return [self.graph.runs[index] for index in self.calls]

    @property
    def operators(self) -> list[Step]:
        """The steps, without those that only take a result out of a tuple."""
        return [step for step in self.steps if not step.unpacks]

    @cached_property
    def inputs(self) -> list[str]:
        made = {step.name for step in self.steps}
        return list(dict.fromkeys(name for step in self.steps for name in step.uses if name not in made))

    @cached_property
    def input_tensors(self) -> dict[str, TensorInfo]:
        values = self.runs[-1].values
        return {name: value for name in self.inputs if isinstance(value := values[name], TensorInfo)}

    @cached_property
    def outputs(self) -> list[str]:
        kept = set(self.steps)
        used_inside = {name for step in self.steps for name in step.uses}
        used_outside = self.graph.outputs.union(*(step.uses for step in self.graph.steps if step not in kept))
        names = [step.name for step in self.steps if step.name in used_outside]
        is_tensor = {name: isinstance(self.runs[-1].values.get(name), TensorInfo) for name in names}
        return [name for name in names if name not in used_inside or (self.returns_intermediates and is_tensor[name])]

    @property
    def needs_gradients(self) -> bool:
        return self.trains and any(each.requires_grad for each in self.input_tensors.values())

    @property
    def holds_values(self) -> bool:
        """Whether any of the model's weights, inputs or activations are in it."""
        return not self.random_inputs.issuperset(self.input_tensors)

    def resized(self, shape: Iterable[int]) -> list[int]:
        return [dict(self.sizes).get(size, size) for size in shape]
