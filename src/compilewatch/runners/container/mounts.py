"""Choose the host folders that a stage's container sees. Each keeps its path, so that tracebacks name real files."""

from pathlib import Path

from docker.types import Mount

from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.import_roots import import_root
from compilewatch.contract.job import Job
from compilewatch.runners import package_index, stage_variables

_SYSTEM_FOLDERS = ("/", "/bin", "/dev", "/etc", "/home", "/lib", "/opt", "/run", "/tmp", "/usr", "/usr/local", "/var")


def for_stage(job: Job, code: Path) -> list[Mount]:
    """Return a stage's mounts. The user's code and ours are read-only, except the folder in which a program runs."""
    downloads = job.has_network
    writable = {path: False for folder in _model_folders(job) for path in _mountable_parts(folder)}
    writable |= {code: False, **dict.fromkeys(stage_variables.download_folders().values(), downloads)}
    if downloads and (bundle := package_index.ca_bundle()):
        writable[bundle] = False
    writable |= dict.fromkeys(_program_folders(job) + ([job.streams] if job.streams else []), True)
    writable |= dict.fromkeys([job.artifacts, job.scratch, job.toolchain, job.locks], True)
    mounts = [Mount(str(path), str(path.resolve()), type="bind", read_only=not writable[path]) for path in writable]
    # With the service's password, a model could start code outside its container. Empty folders cover those with it.
    home = Home(job.artifacts.parent.parent)
    if any(home.path.is_relative_to(path) for path in writable):
        private = filter(Path.is_dir, (home.service, home.prefect))
        mounts += [Mount(str(folder), None, type="tmpfs", read_only=True) for folder in private]
    return mounts


def working_folder(mounts: list[Mount]) -> str:
    """Return the user's working folder if it is mounted, so that relative paths mean the same under both runners."""
    here = Path.cwd()
    return str(here) if any(here.is_relative_to(mount["Target"]) for mount in mounts) else "/tmp"


def _program_folders(job: Job) -> list[Path]:
    folders = {Path(case.source.target): case.model for case in job.cases if case.source.kind == "program"}
    for folder in (folder for folder in folders if not _can_mount_whole(folder)):
        raise UsageError(
            f"The program {folders[folder]!r} runs in {folder}, which is not given to a container. "
            "Move it to a folder of its own, or use --runner local."
        )
    return list(folders)


def _model_folders(job: Job) -> list[Path]:
    folders = {*job.import_paths}
    for file in {Path(case.source.target) for case in job.cases}:
        if file.is_absolute() and file.is_file():
            folders |= {import_root(file), import_root(file.resolve())}
    # A folder inside one that is mounted whole needs no mount of its own.
    whole = {folder for folder in folders if _can_mount_whole(folder)}
    return sorted(folder for folder in folders if folder.is_dir() and whole.isdisjoint(folder.parents))


def _can_mount_whole(folder: Path) -> bool:
    """A system folder would hide the image's own files, and the user's home would expose their keys."""
    return str(folder) not in _SYSTEM_FOLDERS and folder != Path.home()


def _mountable_parts(folder: Path) -> list[Path]:
    """Return the folder itself or, if that is not safe, only the Python modules and packages in it."""
    if _can_mount_whole(folder):
        return [folder]
    packages = [path.parent for path in folder.glob("*/__init__.py") if _can_mount_whole(path.parent)]
    return [path for path in folder.glob("*.py") if path.is_file()] + packages
