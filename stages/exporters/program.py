"""Build the program to export, from a built-in case's class or from a user's model."""

import copy
from dataclasses import dataclass
from typing import Any

import torch

from compilewatch.contract.case import Case
from compilewatch.engine.conversion import move_to
from compilewatch.engine.devices import Device
from compilewatch.engine.internals.export import infer_dynamic_shapes
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.user_code import as_args
from compilewatch.engine.tensors import Inputs, batch_size_of, named_leaves, with_batch_size
from compilewatch.stages.sources import model_of


@dataclass(frozen=True)
class ExportProgram:
    """A module and its sets of inputs. It is exported with the first set, and checked with all that apply."""

    module: torch.nn.Module
    input_sets: list[Inputs]
    has_guessed_set: bool = False  # whether we made up one of the sets, which the model need not accept

    def example_inputs(self) -> Inputs:
        """Return a copy of the first set, because tracing may write into it."""
        return copy.deepcopy(self.input_sets[0])

    def dynamic_shapes(self) -> Any:
        return getattr(self.module, "dynamic_shapes", None) or infer_dynamic_shapes(self.module, self.input_sets)

    def sets_to_check(self, dynamic: bool) -> list[int]:
        """Return the numbers of the sets, from 1. A static export takes only the first set's sizes and constants."""
        signatures = [
            [(name, (leaf.shape, leaf.dtype) if isinstance(leaf, torch.Tensor) else leaf) for name, leaf in leaves]
            for leaves in (named_leaves(inputs, "") for inputs in self.input_sets)
        ]
        return [number for number, each in enumerate(signatures, 1) if dynamic or each == signatures[0]]


def program_from_class(cls: Any, device: Device, float64: bool = False) -> ExportProgram:
    """Build a program from a Module class that has `input_sets()`."""
    seed_all(0)
    module = cls().eval()
    if not hasattr(module, "input_sets"):
        raise TypeError(f"{cls.__name__} needs a method input_sets(), which returns a list of tuples of arguments")
    sets = copy.deepcopy([(as_args(args), dict[str, Any]()) for args in module.input_sets()])
    if not sets:
        raise ValueError(f"{cls.__name__}.input_sets() returned an empty list")
    return ExportProgram(module, move_to(module, sets, device.torch_device, torch.float64 if float64 else None))


def program_from_model(case: Case, device: Device, float64: bool = False) -> ExportProgram:
    """Build a program from a model. Its second input set is `other_inputs()`, or else a batch with one more row."""
    instance = model_of(case, device.name).new_instance(float64=float64)
    sets, is_guessed = [instance.inputs], False
    if instance.other_inputs:
        sets.append(copy.deepcopy(instance.other_inputs()))
    elif case.parameters["dynamic"] and (rows := batch_size_of(instance.inputs)):
        # torch.export treats a size of 1 as a constant, so such a batch cannot be the example.
        sets.insert(0 if rows == 1 else 1, copy.deepcopy(with_batch_size(instance.inputs, rows + 1)))
        is_guessed = True
    if isinstance(instance.model, torch.nn.Module):
        return ExportProgram(instance.model, sets, is_guessed)
    return ExportProgram(_PackedArguments(instance.model, sets[0]), [(inputs, {}) for inputs in sets], is_guessed)


class _PackedArguments(torch.nn.Module):
    """Wraps a function, and takes its arguments as one tuple and one dict. Tracing and export fail on `*args`."""

    def __init__(self, function: Any, example: Inputs) -> None:
        super().__init__()
        self.function, self.count, self.names = function, len(example[0]), list(example[1])

    def forward(self, positional: Any, named: Any) -> Any:
        args = [positional[index] for index in range(self.count)]
        return self.function(*args, **{name: named[name] for name in self.names})
