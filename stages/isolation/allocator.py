"""The C allocator's settings."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def keep_freed_memory() -> None:
    """Left alone, glibc hands large blocks back to the kernel by a rule that depends on what was freed before. A call
    then pays for page faults in one process and not in the next, which is noise in a speedup."""
    if _is_ours_to_set():
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def describe() -> str:
    return "glibc, keeping freed memory" if _is_ours_to_set() else " ".join(_user_settings()) or "the system's"


def _user_settings() -> list[str]:
    return sorted(
        f"{name}={value}"
        for name, value in os.environ.items()
        if name in ("MALLOC_MMAP_MAX_", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_")
        or (name in ("LD_PRELOAD", "GLIBC_TUNABLES") and "malloc" in value)
    )


def _is_ours_to_set() -> bool:
    return platform.libc_ver()[0] == "glibc" and not _user_settings()
