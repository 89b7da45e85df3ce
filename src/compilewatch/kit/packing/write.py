"""Write a kit's folder."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.plan import Plan
from compilewatch.engine.secrets.masking import Secrets
from compilewatch.kit.manifest import KitFolder, Manifest
from compilewatch.kit.packing.downloads import pack_downloads
from compilewatch.kit.packing.user_files import UserFiles, normalized
from compilewatch.kit.packing.wheels import Target, choose_packages, pack_wheels
from compilewatch.planning.derived import with_settings
from compilewatch.progress_bar import working
from compilewatch.runners import requirements
from compilewatch.runners.base import Say
from compilewatch.runners.cache import PACKAGE

# A kit runs in the Python that starts it. The index settings may hold passwords.
_WITHOUT_ENVIRONMENT = {
    **dict.fromkeys(["torch", "python", "base_image", "index_url", "nightly_index_url"]),
    "runner": "local",
}


def write_kit(kit: KitFolder, plans: list[Plan], target: Target, extra_paths: Sequence[Path], say: Say) -> UserFiles:
    """Write a kit for plans that share their torch and packages, and return the user's files in it.

    If that fails, the folder is left as it was.
    """
    requirements.check_request(plans[0].config)
    here = Path.cwd()
    with working("Writing the kit"), _new_folder(kit.path):
        found = _find_files(plans, extra_paths, here)
        folders = {here, *found.import_paths, *(normalized(path) for plan in plans for path in plan.import_paths)}
        root = Path(os.path.commonpath([*folders, *(file.parent for file in found.files)]))
        pins = choose_packages(plans, found, target, say)
        wheels = pack_wheels(pins, plans[0], target, kit.wheels)
        pack_downloads(plans, kit, say)
        for folder in sorted(folders | {file.parent for file in found.files}):
            _make_folder(folder, root, kit.files)
        for file in found.files:
            _copy_with_mode(file, kit.files / file.relative_to(root))
        for file in _own_source_files():
            _copy(file, kit.source / PACKAGE.name / file.relative_to(PACKAGE))
        _copy(PACKAGE / "kit" / "running" / "start.py", kit.path / "run.py")
        manifest = Manifest(
            python=target.python,
            architecture=target.architecture,
            torch=plans[0].config.torch,
            wheels=wheels,
            root=root,
            working_folder=here,
            plans=[_as_packed(plan, found) for plan in plans],
        )
        kit.manifest.write_text(Secrets().mask_record(manifest).model_dump_json(indent=1), encoding="utf-8")
    return found


def size_in_bytes(kit: KitFolder) -> int:
    return sum(path.lstat().st_size for path in kit.path.rglob("*") if not path.is_dir())


def _find_files(plans: list[Plan], extra_paths: Sequence[Path], here: Path) -> UserFiles:
    found = UserFiles(here)
    for plan in plans:
        found.add_plan(plan)
    for path in extra_paths:
        if not path.exists():
            raise UsageError(f"--file: there is no {path}. Check the path.")
        found.add_path(path, plans[0])
    return found


def _as_packed(plan: Plan, found: UserFiles) -> Plan:
    import_paths = list(dict.fromkeys([*map(normalized, plan.import_paths), *sorted(found.import_paths)]))
    return with_settings(plan, **_WITHOUT_ENVIRONMENT).model_copy(update={"import_paths": import_paths})


def _own_source_files() -> Iterator[Path]:
    for folder, _, names in os.walk(PACKAGE, followlinks=True):  # an editable install links to stages/
        yield from (Path(folder, name) for name in names if name.endswith((".py", ".toml")))


def _make_folder(folder: Path, root: Path, copy_of_root: Path) -> None:
    """Create a folder's copy and those above it. A private folder, which protects its files, stays private."""
    if (copy := copy_of_root / folder.relative_to(root)).exists():
        return
    if folder == root:
        copy.mkdir()
        return
    _make_folder(folder.parent, root, copy_of_root)
    copy.mkdir(folder.stat().st_mode & 0o777 | stat.S_IRWXU if folder.exists() else 0o777)


def _copy_with_mode(source: Path, target: Path) -> None:
    target.touch(0o600)  # so that nobody can open it before it has its mode
    shutil.copyfile(source, target)
    target.chmod(source.stat().st_mode & 0o777)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


@contextlib.contextmanager
def _new_folder(folder: Path) -> Iterator[None]:
    """Create the folder for the block, or take an empty one. If the block fails, remove what it wrote."""
    if (existed := folder.exists()) and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is there already, and may hold results. Give a new or empty folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException as error:
        for path in folder.glob("*") if existed else [folder]:
            with contextlib.suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        if isinstance(error, OSError):
            where = f"{error.filename}: " if error.filename else ""
            raise InfrastructureError(f"Cannot write the kit {folder}: {where}{error.strerror}.") from error
        raise
