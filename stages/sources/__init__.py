"""Build a case's model and inputs.

A model source is a module here, named in SOURCES. Its `build` takes the fields of `Source`, `batch_size`, `trains` and
`device` as keywords. It returns the model, args, kwargs, and a dict of any hooks that user_code.py lists.
"""

import ast
import contextlib
import importlib
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.workloads import WORKLOADS
from compilewatch.engine.devices import Device
from compilewatch.engine.subjects.instance import ModelInstance, ModelSettings, build_instance

SOURCES = {
    "file": "user_code",
    "module": "user_code",
    "hf": "huggingface",
    "timm": "vision",
    "torchvision": "vision",
    "torchbench": "torchbench",
}
_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# Only these are imported before the fork. They take seconds, and other modules may start threads.
_PRELOADED = ("timm", "torchvision", "transformers")


def source_module(case: Case) -> ModuleType:
    return importlib.import_module(f"{__name__}.{SOURCES[case.source.kind]}")


def model_settings(case: Case, device: Device) -> ModelSettings:
    return ModelSettings(
        source=case.source.model_dump(),
        batch_size=case.batch_size,
        trains=WORKLOADS[case.mode].trains,
        device=device.torch_device,
        dtype=_DTYPES.get(case.dtype),
        autocast=device.autocast_dtype() if case.dtype == "autocast" else None,
        variant=case.compiler,
        mode=case.mode,
        workload=case.workload,
    )


def build_model(case: Case, device: Device, *, float64: bool = False) -> ModelInstance:
    """Return a fresh, seeded instance of the case's model, on the device and in the case's dtype."""
    return build_instance(source_module(case).build, model_settings(case, device), float64=float64)


def libraries_to_preload(cases: Iterable[Case]) -> list[str]:
    """Return the library code that these cases will import, as `module` or `module:attribute`."""
    names = []
    for source in (case.source for case in cases):
        if source.kind == "hf":
            names += ["transformers:PreTrainedModel", f"transformers.models.{source.target}.modeling_{source.target}"]
        elif source.kind == "file":
            names += _imports_in(Path(source.target))
        else:
            names.append(source.kind)
    return [name for name in dict.fromkeys(names) if name.replace(":", ".").partition(".")[0] in _PRELOADED]


def _imports_in(path: Path) -> list[str]:
    names = []
    with contextlib.suppress(OSError, SyntaxError, ValueError):  # the case itself will report the error
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names += [f"{node.module}:{alias.name}" for alias in node.names]
    return names
