"""Find which source files a model comes from."""

import sys
import sysconfig
from pathlib import Path

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.stages.sources.user_code import import_context

INSTALLED_FOLDERS = (
    *(f"{sysconfig.get_path(kind)}/" for kind in ("stdlib", "purelib", "platlib")),
    *(f"{folder}/" for folder in sys.path if folder.endswith("/site-packages")),  # such as a kit's unpacked wheels
)


def defining_modules(model: object) -> set[str]:
    """Return the names of the Python modules that define a model's layers, or the model itself if it is a function."""
    parts = [type(module) for module in model.modules()] if isinstance(model, torch.nn.Module) else [model]
    return {getattr(part, "__module__", None) or "" for part in parts}


def project_modules(files: dict[str, str], case: Case, job: Job) -> dict[str, str]:
    """Return those of the `module_files` that belong to the user's project.

    A project's folder may also hold a virtual environment and our cache, whose modules do not count.
    """
    model_folders = import_context(Path(case.source.target))[0] if case.source.kind == "file" else []
    included = tuple(f"{folder}/" for folder in (*job.import_paths, *model_folders))
    excluded = (*INSTALLED_FOLDERS, f"{job.scratch}/", f"{job.toolchain}/")
    return {
        name: file
        for name, file in files.items()
        if file.startswith(included) and not file.startswith(excluded) and not name.startswith("compilewatch.")
    }
