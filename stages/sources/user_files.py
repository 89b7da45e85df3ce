"""Collect the user's source files that a repro script must carry, so that it runs on another machine."""

import importlib.util
import os
import sys
from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.engine.checking.model_check import CheckSetup
from compilewatch.engine.scripts.model_script import ModelScript
from compilewatch.stages.sources import model_of
from compilewatch.stages.sources.provenance import is_users, project_modules


def script_for(case: Case, job: Job, setup: CheckSetup) -> ModelScript:
    """Return the writer of scripts for a case that has been checked."""
    folders = [str(job.config.torchbench)] if case.source.kind == "torchbench" else []
    return ModelScript(model_of(case, job.device), setup, _users_modules(case, job, setup.imported), folders)


def _users_modules(case: Case, job: Job, imported: dict[str, str]) -> dict[str, str]:
    files, in_project = {}, project_modules(imported, case, job)
    for name, file in sorted(imported.items()):
        package = name.partition(".")[0]
        # This process imports none of the user's code, so what it has is a library, even if it is a source checkout.
        if package in sys.modules or not is_users(file, job) or not Path(file).is_file():
            continue
        if job.config.torchbench and Path(file).is_relative_to(job.config.torchbench):
            continue  # that checkout needs its data files and its own installation
        if name in in_project or not _is_installed(package, Path(file)):
            files[name] = file
    return files


def _is_installed(package: str, file: Path) -> bool:
    """Return whether a package can be imported without the help of PYTHONPATH, or of a change to `sys.path`."""
    python_path = [Path(folder).absolute() for folder in os.environ.get("PYTHONPATH", "").split(":") if folder]
    return not any(map(file.is_relative_to, python_path)) and importlib.util.find_spec(package) is not None
