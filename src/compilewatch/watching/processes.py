"""Find and follow the processes of a watched program."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path


def with_descendants(pid: int) -> list[int]:
    """Return a process, its children, their children and so on."""
    waiting, found = [pid], []
    while waiting:
        found.append(pid := waiting.pop())
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                waiting += map(int, children.read_text().split())
    return found


@contextlib.contextmanager
def readable_after_exit(child: int) -> Iterator[int]:
    """Give a descriptor for `select`. A pidfd would do the same, but sandboxes and older kernels have none."""
    read_end, write_end = os.pipe()

    def wait() -> None:
        with contextlib.suppress(ChildProcessError):  # its exit status has been collected already
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        os.close(write_end)

    threading.Thread(target=wait, daemon=True).start()
    try:
        yield read_end
    finally:
        os.close(read_end)


def bytes_written(pid: int) -> int:
    """Return how much a process has written to files, pipes and sockets."""
    try:
        return int(Path(f"/proc/{pid}/io").read_text().partition("wchar:")[2].split()[0])
    except OSError:
        return 0


def running_with(variables: Mapping[str, str], group: int | None) -> dict[int, str]:
    """Return the name of each live process that was started with these variables or is in the group, by its id.

    That finds those whose parent has ended. The group covers a process that overwrites its variables to set its title.
    """
    wanted, found = {os.fsencode(f"{name}={value}") for name, value in variables.items()}, {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, ValueError):  # it has ended, or is another user's
            start, _, rest = (folder / "stat").read_text(errors="replace").rpartition(")")
            state, _, its_group = rest.split()[:3]
            if state == "Z":
                continue
            if int(its_group) == group or wanted <= set((folder / "environ").read_bytes().split(b"\0")):
                found[int(folder.name)] = start.partition("(")[2]
    return found
