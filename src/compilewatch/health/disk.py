"""Room for results and environments."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from compilewatch.contract.home import Home
from compilewatch.health.finding import Finding
from compilewatch.runners.cache import cache_root

_LEAST_GB = 1
_GB_FOR_A_TORCH = 15  # 6 installed, and as much again while it downloads


def check_disk(home: Home) -> Iterator[Finding]:
    yield _room("home", home.path, "COMPILEWATCH_HOME", _LEAST_GB)
    yield _room("cache", cache_root(), "COMPILEWATCH_CACHE", _GB_FOR_A_TORCH)


def _room(role: str, folder: Path, variable: str, wanted_gb: int) -> Finding:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return Finding("problem", f"the {role} {folder} cannot be written", f"Set {variable} to a folder of yours.")
    free = shutil.disk_usage(existing).free / 1e9
    seen = f"the {role} {folder} has {free:.0f} GB free"
    if free >= wanted_gb:
        return Finding("ok", seen)
    fix = f"Free {wanted_gb} GB, or set {variable} to a larger disk."
    return Finding("problem" if free < _LEAST_GB else "warning", seen, fix)
