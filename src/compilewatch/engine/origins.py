"""Tell whose code a file is."""

import functools
import os
import sys
from collections.abc import Iterable
from enum import Enum
from pathlib import Path

import torch

from compilewatch.engine.saved_facts import SavedFacts

_SITE_FOLDERS = ("site-packages", "dist-packages")
_OUR_FOLDER = f"{Path(__file__).parents[1]}/"  # the compilewatch package


class Origin(Enum):
    FOUNDATION = "the standard library, torch, NumPy or compilewatch"  # its global state is not copied for a replay
    LIBRARY = "another installed package"
    USER = "the user's own code"


@functools.lru_cache(maxsize=1 << 14)
def origin_of_file(file: str) -> Origin:
    packages = [getattr(sys.modules.get(name), "__path__", []) for name in ("torch", "numpy")]
    foundation = tuple(f"{folder}/" for folders in packages for folder in folders)
    is_generated = file.startswith("<") and file not in ("<string>", "<stdin>")  # those are `python -c` and `python -`
    if is_generated or file.startswith((*foundation, _OUR_FOLDER)) or SavedFacts.exist_for(file):
        return Origin.FOUNDATION
    if any(part in _SITE_FOLDERS for part in Path(file).parts):
        return Origin.LIBRARY
    return Origin.FOUNDATION if file.startswith(f"{Path(os.__file__).parent}/") else Origin.USER


def is_torchs_or_ours(file: str) -> bool:
    return file.startswith((f"{torch.__path__[0]}/", _OUR_FOLDER))


def module_files(names: Iterable[str]) -> dict[str, str]:
    """Return the files of those imported modules that have one, by module name."""
    # Not `module.__file__`, which makes a lazy module import things.
    files = {name: getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in names}
    return {name: file for name, file in files.items() if isinstance(file, str)}


def origin_of_module(name: object) -> Origin:
    """Return the origin of the module with this name, such as a class's `__module__`."""
    module = sys.modules.get(name) if isinstance(name, str) else None
    if file := getattr(module, "__dict__", {}).get("__file__"):
        return origin_of_file(str(file))
    is_built_in = str(name).partition(".")[0] in (*sys.stdlib_module_names, "torch", "numpy")
    return Origin.FOUNDATION if is_built_in else Origin.USER


def defining_modules(model: object) -> set[str]:
    """Return the names of the Python modules that define a model's layers, or the model itself if it is a function."""
    parts = [type(module) for module in model.modules()] if isinstance(model, torch.nn.Module) else [model]
    return {getattr(part, "__module__", None) or "" for part in parts}
