"""What a container sees of the host. Each folder keeps its path, so that tracebacks name real files."""

from collections.abc import Iterator
from pathlib import Path

from docker.types import Mount

from compilewatch.contract.job import Job
from compilewatch.runners import index, variables

# Mounting one of these whole would hide the image's own files, or show a home folder's keys.
_NOT_WHOLE = ("/", "/bin", "/dev", "/etc", "/home", "/lib", "/opt", "/run", "/tmp", "/usr", "/usr/local", "/var")


def for_stage(job: Job, code: Path) -> list[Mount]:
    is_load = job.stage == "load"
    writable = {path: False for folder in _model_folders(job) for path in _parts_of(folder)}
    writable |= {code: False, **dict.fromkeys(variables.download_folders().values(), is_load)}
    if is_load and (bundle := index.ca_bundle()):
        writable[bundle] = False
    writable |= dict.fromkeys([job.artifacts, job.scratch, job.toolchain, job.locks], True)
    return [Mount(str(path), str(path.resolve()), type="bind", read_only=not can) for path, can in writable.items()]


def working_folder(mounts: list[Mount]) -> str:
    """The caller's, if it is there, so that a model's relative paths mean the same under both runners."""
    here = Path.cwd()
    return str(here) if any(here.is_relative_to(mount["Target"]) for mount in mounts) else "/tmp"


def _model_folders(job: Job) -> list[Path]:
    folders = {*job.import_paths}
    for file in {Path(case.source.target) for case in job.cases}:
        if file.is_absolute() and file.exists():
            folders |= {_import_root(file), _import_root(file.resolve())}
    # One inside another is there already.
    wholes = {folder for folder in folders if _is_mounted_whole(folder)}
    return sorted(folder for folder in folders if folder.is_dir() and wholes.isdisjoint(folder.parents))


def _import_root(file: Path) -> Path:
    root = file.parent
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root = root.parent
    return root


def _is_mounted_whole(folder: Path) -> bool:
    return str(folder) not in _NOT_WHOLE and folder != Path.home()


def _parts_of(folder: Path) -> Iterator[Path]:
    if _is_mounted_whole(folder):
        yield folder
    else:
        yield from (path for path in folder.glob("*.py") if path.is_file())
        yield from (path.parent for path in folder.glob("*/__init__.py") if _is_mounted_whole(path.parent))
