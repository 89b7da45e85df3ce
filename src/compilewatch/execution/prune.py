"""Free disk space: remove old logs, environments and caches. Results are never removed."""

import contextlib
import shutil
import time
from pathlib import Path

from compilewatch.contract.errors import CompilewatchError
from compilewatch.contract.home import Home
from compilewatch.contract.service import RetentionSettings
from compilewatch.runners import usage
from compilewatch.runners.base import Say
from compilewatch.runners.cache import cache_root
from compilewatch.runners.installer import run_uv
from compilewatch.store import published
from compilewatch.store.database import has_results, reading, refuse_newer_home

_DAY = 24 * 3600
_COUNTED_KINDS = ("image", "environment")  # what `retention.environments` limits
_CACHED_FILES = (
    *("code/*", "revisions/*", "resolved/*", "blanks/*", "cases/*/*", "libraries/*"),
    *("downloads/huggingface/*--*", "downloads/torch/hub/checkpoints/*"),
)
# The runs on either side of each open regression, and each track's latest run, which the next one is compared with.
_NEEDED_ENVIRONMENTS = """
    select coalesce(image, interpreter)
    from raw.environment
    where run_id in (
        select unnest([last_good_run, first_bad_run]) from regressions where state = 'open'
        union all
        select previous_run from suspects
        union all
        select max_by(run_id, ordered_at) from runs
        where experiment is null and torch_version is not null and ordered_at > now() - to_days(?::integer)
        group by track, device
    )
"""
_NEEDED_LOGS = """
    with open as (from regressions where state = 'open')
    select unnest([run_id, last_good_run, first_bad_run]) from open
    union all
    select max_by(run_id, ordered_at) from runs where experiment is null group by track, device
    union all
    select run_id from runs where state = 'running' or experiment in (select bisection from open)
    union all
    select unnest([last_good_run, first_bad_run]) from bisections where run_id in (select bisection from open)
"""


def prune(home: Home, settings: RetentionSettings, say: Say, *, dry_run: bool = False) -> None:
    """Remove what is older than `settings` allow and is not needed. `say` gets a line for each removal."""
    refuse_newer_home(home)
    remover = _Remover(say, dry_run)
    log_cutoff, cache_cutoff = (time.time() - days * _DAY for days in (settings.log_days, settings.cache_days))
    needed_runs, run_ids = _query_names(home, _NEEDED_LOGS), published.sources(home)
    for folder in sorted((home.path / "artifacts").glob("*/")):
        is_run = folder.name in run_ids or (home.retracted / folder.name).exists()
        if is_run and folder.name not in needed_runs and _last_used(folder, "st_mtime") < log_cutoff:
            remover.remove(folder, f"the logs and the report of {folder.name}")

    homes, days = {home, *usage.known_homes()}, max(1, round(settings.cache_days))  # homes may share one cache
    needed = {name for each in homes for name in _query_names(each, _NEEDED_ENVIRONMENTS, days)}
    unneeded = [entry for entry in usage.all_entries() if entry.name not in needed]
    over_the_limit = [entry for entry in unneeded if entry.kind in _COUNTED_KINDS][settings.environments :]
    expired = [entry for entry in unneeded if entry.last_used < cache_cutoff or entry in over_the_limit]
    removed = [entry for entry in expired if remover.remove_environment(entry)]
    if not dry_run and any(entry.kind == "environment" for entry in removed):
        run_uv(["cache", "clean"], {})  # an environment's files are links into uv's cache

    # A run in progress may need any of these at its next stage.
    if not any(marker for each in homes for marker in each.running.glob("[!.]*")):
        for path in [path for pattern in _CACHED_FILES for path in sorted(cache_root().glob(pattern))]:
            if _last_used(path, "st_atime") < min(cache_cutoff, time.time() - _DAY):
                remover.remove(path, str(path))


def prune_if_possible(home: Home, settings: RetentionSettings, say: Say) -> None:
    """Prune before a run. A failure is ignored, because the run may have enough space anyway."""
    with contextlib.suppress(CompilewatchError, OSError):
        prune(home, settings, say)


class _Remover:
    """Removes things and says so, or in a dry run only says what it would remove."""

    def __init__(self, say: Say, dry_run: bool) -> None:
        self._say, self._dry_run = say, dry_run
        self._verb = "Would remove" if dry_run else "Removed"

    def remove(self, path: Path, description: str) -> None:
        self._say(f"{self._verb} {description}")
        if not self._dry_run:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)

    def remove_environment(self, entry: usage.CacheEntry) -> bool:
        """Remove an image or a virtual environment, with its toolchain. Return False if it had to be kept."""
        with usage.unless_in_use(entry) as is_free:
            if not is_free or (entry.kind.endswith("image") and not self._remove_image(entry.name)):
                return False
            folder = Path(entry.name).parents[1] if entry.kind == "environment" else None
            if folder and folder.parent == cache_root() / "environments" and folder.exists():
                if not self._dry_run:  # this file marks an environment as complete, so it goes first
                    (folder / "requirements.txt").unlink(missing_ok=True)
                self.remove(folder, f"the environment {folder}")
            if entry.toolchain and entry.toolchain.parent == cache_root() / "toolchains" and entry.toolchain.exists():
                self.remove(entry.toolchain, f"the toolchain of {entry.name}")
            if not self._dry_run:
                entry.record.write_text("")
        return True

    def _remove_image(self, tag: str) -> bool:
        from compilewatch.runners import docker_engine  # Docker's SDK is slow to import

        try:
            if self._dry_run or docker_engine.remove_image(tag):
                self._say(f"{self._verb} the image {tag}")
        except CompilewatchError as error:
            self._say(f"Kept the image {tag}. {error}")
            return False
        return True


def _query_names(home: Home, sql: str, *parameters: object) -> set[str]:
    if not has_results(home):
        return set()
    with reading(home) as database:
        return {name for (name,) in database.execute(sql, parameters).fetchall()}


def _last_used(path: Path, stat_field: str) -> float:
    """Return the latest time of any file under `path`. A folder's access time is ignored: listing it updates that."""
    times = [path.lstat().st_mtime]
    for each in path.rglob("*") if path.is_dir() else [path]:
        with contextlib.suppress(OSError):
            times.append(getattr(each.lstat(), stat_field if each.is_file() and not each.is_symlink() else "st_mtime"))
    return max(times)
