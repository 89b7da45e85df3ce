"""Clean up the processes, containers and scratch files that a crashed compilewatch process left.

Each compilewatch process tags its subprocesses and containers with a random id. It also has a scratch folder named
after that id, with a file that it keeps locked. If a later command finds that file unlocked, the owner has died, so the
command removes everything with that id.
"""

import atexit
import contextlib
import fcntl
import functools
import os
import secrets
import shutil
from pathlib import Path

from compilewatch.contract.errors import InfrastructureError
from compilewatch.runners.cache import cache_folder, cache_root

OWNER_ID = secrets.token_hex(8)
LABEL = "compilewatch.owner"  # holds the id on containers
_VARIABLE = "COMPILEWATCH_OWNER"  # holds the id in subprocesses


def scratch_folder() -> Path:
    """Return this process's scratch folder. Call this before starting a subprocess, so that it gets the id."""
    return _create_scratch_folder(cache_folder("scratch"))


def liveness_lock() -> Path:
    """Return a file that stays locked for as long as this process lives."""
    return scratch_folder() / "alive"


def record_docker_use() -> None:
    """Record that this process may start containers. Without the record, clean-up does not contact Docker."""
    (scratch_folder() / "engine").touch()


def clean_up_after_crashes() -> None:
    """Clean up after every owner that has died. Every command calls this; it is quick if there is nothing to do."""
    cleaned: set[Path] = set()
    while True:  # cleaning up after a dead service kills its flows, which are owners too
        count_before = len(cleaned)
        for folder in set((cache_root() / "scratch").glob("[!.]*")) - cleaned:
            with contextlib.suppress(OSError), (folder / "alive").open("a") as alive:
                fcntl.flock(alive, fcntl.LOCK_SH | fcntl.LOCK_NB)
                cleaned.add(folder)
                _clean_up(folder)
        if len(cleaned) == count_before:
            return


@functools.cache
def _create_scratch_folder(parent: Path) -> Path:
    # The folder is hidden until it is locked. Otherwise another command could take its owner for dead.
    (hidden := parent / f".{OWNER_ID}").mkdir(0o700)  # it will hold the user's compiled code and output
    fcntl.flock(os.open(hidden / "alive", os.O_WRONLY | os.O_CREAT, 0o666), fcntl.LOCK_EX)
    os.environ[_VARIABLE] = OWNER_ID
    folder = hidden.rename(parent / OWNER_ID)
    atexit.register(_clean_up, folder)
    return folder


def _clean_up(folder: Path) -> None:
    _kill_processes(folder.name)
    try:
        if (folder / "engine").exists():
            from compilewatch.runners.docker_engine import connect, remove_containers, translate_errors  # slow import

            with contextlib.closing(connect()) as client, translate_errors("removing containers"):
                remove_containers(client, {LABEL: folder.name})
        shutil.rmtree(folder, ignore_errors=True)
    except InfrastructureError:  # Docker is down. Free the space, but keep the two files, so that we try again.
        for subfolder in folder.glob("*/"):
            shutil.rmtree(subfolder, ignore_errors=True)


def _kill_processes(owner_id: str) -> None:
    import psutil

    spared = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for _ in range(3):  # a process may fork while we search
        killed = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.pid not in spared and process.environ().get(_VARIABLE) == owner_id:
                    process.kill()
                    killed.append(process)
        if not killed:
            return
        psutil.wait_procs(killed, 1)
