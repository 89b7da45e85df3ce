"""Fetch the model libraries that a plan needs and an interpreter lacks. They go into our cache, never into it."""

import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from compilewatch.contract.case import Case
from compilewatch.contract.errors import CompilewatchError, InfrastructureError
from compilewatch.contract.import_roots import import_root, imports_in
from compilewatch.contract.model_libraries import LIBRARY_OF_SOURCE, MODEL_LIBRARIES
from compilewatch.contract.plan import Plan
from compilewatch.runners import requirements
from compilewatch.runners.base import Say
from compilewatch.runners.cache import cache_folder, short_hash
from compilewatch.runners.installer import run_uv
from compilewatch.runners.interpreter import package_versions


def fetch_missing(plan: Plan, python: Path, say: Say) -> Path | None:
    """Return a folder for the interpreter's PYTHONPATH with the libraries that it lacks, or None if it lacks none."""
    cases = [case for case in plan.cases.values() if not case.skip]
    named = {library for case in cases if (library := _library_named_by(case))}
    imported = {library for file in _model_files(cases, plan) for library in _libraries_imported_by(file, plan)}
    if not named | imported:
        return None
    installed = package_versions(python)[1]
    if not (missing := sorted((named | imported) - installed.keys())):
        return None
    try:
        return _fetch(missing, plan, python, installed, say)
    except CompilewatchError as error:
        problem = (
            f"{python} lacks {' and '.join(missing)}, and fetching failed. "
            f"Install it yourself: {python} -m pip install {' '.join(missing)} torch=={installed['torch']}\n{error}"
        )
        if named - installed.keys():
            raise InfrastructureError(problem) from error
        say(f"Warning: {problem}")  # the user's code may never reach that import, and fails by itself if it does
        return None


def _library_named_by(case: Case) -> str | None:
    if case.source.kind == "module" and (package := case.source.target.partition(".")[0]) in MODEL_LIBRARIES:
        return package
    return LIBRARY_OF_SOURCE.get(case.source.kind)


def _model_files(cases: list[Case], plan: Plan) -> set[Path]:
    files = {Path(case.source.target) for case in cases if case.source.kind in ("file", "kernel")}
    for case in cases:
        if case.source.kind == "module":
            files.update(_files_of_module(case.source.target, plan.import_paths))
    return files


def _libraries_imported_by(model_file: Path, plan: Plan) -> set[str]:
    """Return the model libraries that a file imports, directly or through the user's other files."""
    roots = [import_root(model_file), model_file.parent, *plan.import_paths]
    libraries, seen, waiting = set(), {model_file}, [model_file]
    while waiting:
        for name in imports_in(file := waiting.pop()):
            module = name.replace(":", ".").lstrip(".")
            folders = file.parents[: len(name) - len(name.lstrip("."))][-1:] or roots  # a relative import has one
            own_files = set(_files_of_module(module, folders))
            waiting += own_files - seen
            seen |= own_files
            if not own_files:
                libraries.add(module.partition(".")[0])
    return libraries & set(MODEL_LIBRARIES)


def _files_of_module(module: str, folders: Iterable[Path]) -> list[Path]:
    """Return the files in these folders that importing `a.b.c` would run: those of `a`, `a.b` and `a.b.c`."""
    parts = module.split(".")
    stems = [folder.joinpath(*parts[: count + 1]) for folder in folders for count in range(len(parts))]
    return [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py") if file.is_file()]


def _fetch(missing: list[str], plan: Plan, python: Path, installed: dict[str, str], say: Say) -> Path:
    """Install the libraries into the cache, unless an earlier run has. Only the first run needs the index."""
    pinned = [plan.pins.get(name) for name in missing]
    folder = cache_folder("libraries") / short_hash(missing, pinned, sorted(installed.items()))
    packages = folder / "site-packages"  # this name tells a library's files from the user's
    with FileLock(cache_folder("locks") / f"libraries-{folder.name}.lock"):
        if not packages.exists():
            say(f"fetching {', '.join(missing)} into the cache")
            resolved = requirements.resolve_additions(missing, plan, installed)
            folder.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as temporary:
                draft = Path(temporary, packages.name)
                install = ["pip", "install", "--python", str(python), "--target", str(draft), "--no-deps"]
                run_uv([*install, "--requirements", "-"], resolved.index_variables, "\n".join(resolved.pins))
                _check_imports(missing, python, draft)
                draft.rename(packages)
    folder.touch()  # `prune` removes the folders that were not used lately
    return packages


def _check_imports(libraries: list[str], python: Path, packages: Path) -> None:
    """Raise if the libraries do not work with this torch. Otherwise the user's models would be stored as broken."""
    path = os.pathsep.join(filter(None, [str(packages), os.environ.get("PYTHONPATH")]))
    command = [str(python), "-P", "-c", f"import {', '.join(libraries)}"]
    tried = subprocess.run(command, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True)
    if tried.returncode:
        last_line = tried.stderr.strip().rpartition("\n")[2]
        raise InfrastructureError(f"The index's version does not work with this torch: {last_line}")
