"""Build a case's model. To add a source, write a module with `build` and name it in SOURCES.

A source's module uses only torch and its own library, because repro scripts copy it whole.
"""

import ast
import contextlib
import importlib
import random
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from compilewatch.contract.case import Case
from compilewatch.stages.isolation.task import parent
from compilewatch.stages.tensors import batch_size_of, place, with_batch_size

Inputs = tuple[tuple[Any, ...], dict[str, Any]]

SOURCES = {
    "file": "user_code",
    "module": "user_code",
    "hf": "huggingface",
    "timm": "vision",
    "torchvision": "vision",
    "torchbench": "torchbench",
}
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# Users' own modules may start threads or CUDA when imported, so only these are imported before the fork.
_SAFE_TO_PRELOAD = ("timm", "torchvision", "transformers")


@dataclass
class Program:
    model: Callable[..., Any]
    inputs: Inputs
    other_inputs: Callable[[], Inputs] | None = None


def seed(number: int) -> None:
    torch.manual_seed(number)
    random.seed(number)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(number)


def source_module(case: Case) -> ModuleType:
    return importlib.import_module(f"{__name__}.{SOURCES[case.source.kind]}")


def build_arguments(case: Case, device: str) -> dict[str, Any]:
    return {**case.source.model_dump(), "batch_size": case.batch_size, "mode": case.mode, "device": device}


def build(case: Case, device: str, *, float64: bool = False) -> Program:
    """A fresh, seeded instance on the device, in the case's mode and type."""
    seed(0)
    model, args, kwargs, other = source_module(case).build(**build_arguments(case, device))
    parent.end_if_forked()
    if isinstance(model, torch.nn.Module):
        model.train(case.mode == "training")

    def placed(model: object, inputs: Inputs) -> Inputs:
        inputs = place(model, inputs, device, DTYPES.get(case.dtype), case.compiler.channels_last)
        # By way of the case's type, so that the reference starts from the same rounded numbers.
        return place(model, inputs, device, torch.float64, False) if float64 else inputs  # type: ignore[no-any-return]

    inputs = (args, kwargs)
    if case.batch_size and case.batch_size != batch_size_of(inputs) and case.source.kind in ("file", "module"):
        inputs = with_batch_size(inputs, case.batch_size)
    return Program(model, placed(model, inputs), other and (lambda: placed(None, (other(), kwargs))))


def imports(cases: Iterable[Case]) -> list[str]:
    """The library code that these cases will need, as `module` or `module:attribute`."""
    names = []
    for source in (case.source for case in cases):
        if source.kind == "hf":
            names += ["transformers:PreTrainedModel", f"transformers.models.{source.target}.modeling_{source.target}"]
        elif source.kind == "file":
            names += _imports_in(Path(source.target))
        else:
            names.append(source.kind)
    return [name for name in dict.fromkeys(names) if name.replace(":", ".").partition(".")[0] in _SAFE_TO_PRELOAD]


def _imports_in(path: Path) -> list[str]:
    names = []
    with contextlib.suppress(OSError, SyntaxError, ValueError):  # the case itself will report it
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names += [f"{node.module}:{alias.name}" for alias in node.names]
    return names
