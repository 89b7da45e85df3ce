"""The cache folder, which holds everything that can be rebuilt: environments, downloads and scratch files."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from compilewatch.contract.errors import InfrastructureError

PACKAGE = Path(__file__).parents[1]


def cache_root() -> Path:
    return Path(os.environ.get("COMPILEWATCH_CACHE") or user_cache_path("compilewatch")).expanduser().resolve()


def cache_folder(*parts: str) -> Path:
    """Return a folder in the cache, creating it if necessary."""
    folder = cache_root().joinpath(*parts)
    try:
        cache_root().mkdir(0o700, parents=True, exist_ok=True)  # it will hold copies of the user's code
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InfrastructureError(f"Cannot create {folder}: {error.strerror}. Set COMPILEWATCH_CACHE.") from error
    return folder


def short_hash(*parts: object) -> str:
    """Return a cache key. If its format changed, users would have to rebuild every environment."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def stage_code_folder() -> Path:
    """Return a folder for a stage's PYTHONPATH, with a copy of only the stages and what they import.

    The installed package cannot be used directly. An editable install's links would dangle in a container, and the
    folder that holds the package may hold another torch.
    """
    parts = ("contract", "engine", "stages", "watching")
    sources = [PACKAGE / "__init__.py", *(path for part in parts for path in sorted((PACKAGE / part).rglob("*")))]
    files = {path.relative_to(PACKAGE): path.read_bytes() for path in sources if path.suffix in (".py", ".toml")}
    folder = cache_folder("code") / short_hash(files)
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
            for name, content in files.items():
                (path := Path(temporary, "compilewatch", name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            with contextlib.suppress(OSError):  # another run has made the same folder meanwhile
                Path(temporary).rename(folder)
    folder.touch()  # `prune` removes the folders that were not used lately
    return folder
