"""What is exported: a module with its input sets, from a case's class or a user's model."""

import copy
from dataclasses import dataclass
from typing import Any

import torch

from compilewatch.contract.case import Case
from compilewatch.stages import models
from compilewatch.stages.internals.export import changing_sizes
from compilewatch.stages.models import Inputs
from compilewatch.stages.models.user_code import as_args
from compilewatch.stages.tensors import batch_size_of, leaves, place, with_batch_size


@dataclass(frozen=True)
class Subject:
    module: torch.nn.Module
    input_sets: list[Inputs]
    declared_shapes: Any = None
    guessed: bool = False  # one of the sets is ours, and the model never promised to take it

    def example(self) -> Inputs:
        """A copy, because tracing may write into it."""
        return copy.deepcopy(self.input_sets[0])

    def dynamic_shapes(self) -> Any:
        return self.declared_shapes or changing_sizes(self.module, self.input_sets)

    def replayed(self, dynamic: bool) -> list[int]:
        """The sets, from 1, that an export must get right. A static one promises only its own sizes and constants."""
        signatures = [
            [(name, (leaf.shape, leaf.dtype) if isinstance(leaf, torch.Tensor) else leaf) for name, leaf in found]
            for found in (leaves(inputs, "") for inputs in self.input_sets)
        ]
        return [number for number, each in enumerate(signatures, 1) if dynamic or each == signatures[0]]


def of_class(cls: Any, device: str, float64: bool = False) -> Subject:
    models.seed(0)
    module = cls().eval()
    if not hasattr(module, "input_sets"):
        raise TypeError(f"{cls.__name__} needs a method input_sets(), which returns a list of tuples of arguments")
    sets = copy.deepcopy([(as_args(args), dict[str, Any]()) for args in module.input_sets()])
    if not sets:
        raise ValueError(f"{cls.__name__}.input_sets() returned no set")
    placed = place(module, sets, device, torch.float64 if float64 else None, False)
    return Subject(module, placed, getattr(module, "dynamic_shapes", None))


def of_model(case: Case, device: str, float64: bool = False) -> Subject:
    """The second set is the model's `other_inputs()`, or else a batch with one more row."""
    program = models.build(case, device, float64=float64)
    sets, guessed = [program.inputs], False
    if program.other_inputs:
        sets.append(copy.deepcopy(program.other_inputs()))
    elif case.parameters["dynamic"] and (rows := batch_size_of(program.inputs)):
        # torch.export takes a size of 1 for a constant, so such a batch cannot be the example.
        sets.insert(0 if rows == 1 else 1, copy.deepcopy(with_batch_size(program.inputs, rows + 1)))
        guessed = True
    if isinstance(program.model, torch.nn.Module):
        return Subject(program.model, sets, getattr(program.model, "dynamic_shapes", None), guessed)
    return Subject(_AsModule(program.model, sets[0]), [(inputs, {}) for inputs in sets], None, guessed)


class _AsModule(torch.nn.Module):
    """Takes a function's arguments as a tuple and a dict. With stars, tracing and export's guards would fail on us."""

    def __init__(self, function: Any, example: Inputs) -> None:
        super().__init__()
        self.function, self.count, self.names = function, len(example[0]), list(example[1])

    def forward(self, positional: Any, named: Any) -> Any:
        args = [positional[at] for at in range(self.count)]
        return self.function(*args, **{name: named[name] for name in self.names})
