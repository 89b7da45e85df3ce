"""Collect the user's source files that a repro script must carry, so that it runs on another machine."""

import importlib.util
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.stages.sources.provenance import INSTALLED_FOLDERS, project_modules
from compilewatch.stages.sources.user_code import import_context, module_name


@dataclass
class UserFiles:
    """Source files under relative paths, which say nothing about this machine."""

    texts: dict[str, str] = field(default_factory=dict)  # by path
    paths: dict[str, str] = field(default_factory=dict)  # by module name
    left_out: list[str] = field(default_factory=list)  # the modules that have no Python source

    def add(self, name: str, file: Path) -> None:
        """Add a module, with a path that starts in the working folder, or else in the folder it was imported from."""
        if file.suffix != ".py":
            self.left_out.append(name)
            return
        if file.is_relative_to(Path.cwd()) and ".." not in file.parts:
            path = file.relative_to(Path.cwd())
        else:
            path = Path(*name.split(".")[: None if file.stem == "__init__" else -1], file.name)
        self.paths[name], self.texts[str(path)] = str(path), importlib.util.decode_source(file.read_bytes())


def collect_user_files(case: Case, job: Job, imported: dict[str, str]) -> UserFiles:
    """Return the model's file and the user's modules. `imported` has the file of each module that the check used."""
    files, in_project = UserFiles(), project_modules(imported, case, job)
    # A TorchBench checkout needs its data files and its own installation.
    others = tuple(f"{folder}/" for folder in (job.scratch, job.toolchain, job.config.torchbench) if folder)
    for name, file in sorted(imported.items()):
        package = name.partition(".")[0]
        # This process imports none of the user's code, so what it has is a library, even if it is a source checkout.
        if package in sys.modules or file.startswith((*INSTALLED_FOLDERS, *others)) or not Path(file).is_file():
            continue
        if name in in_project or not _is_installed(package, Path(file)):
            files.add(name, Path(file))
    if case.source.kind == "file":
        model = Path(case.source.target)
        files.add(module_name(import_context(model)[1]), model)
    return files


def _is_installed(package: str, file: Path) -> bool:
    """Return whether a package can be imported without the help of PYTHONPATH, or of a change to `sys.path`."""
    if {"site-packages", "dist-packages"} & set(file.parts):
        return True
    python_path = [Path(folder).absolute() for folder in os.environ.get("PYTHONPATH", "").split(":") if folder]
    return not any(map(file.is_relative_to, python_path)) and importlib.util.find_spec(package) is not None
