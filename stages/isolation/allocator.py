"""Configure glibc's malloc, so that timings do not depend on what was freed earlier."""

import ctypes
import os
import platform
import secrets

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # parameters of mallopt(3)
_SHIFT_BYTES = 8 << 20  # too large for the holes that imports leave in the heap


def keep_freed_memory() -> None:
    """Stop glibc from returning freed memory to the kernel, unless the user has configured the allocator.

    By default, whether it returns a large block depends on what was freed before. A call then pays for page faults in
    one process and not in the next, which adds noise to a speedup.
    """
    if _is_default_glibc():
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def shift_heap() -> None:
    """Allocate a block of a random size and keep it, so that later tensors get other offsets in their pages.

    The kernel randomizes addresses only by whole pages. The offsets depend on trifles such as the length of a path,
    and would otherwise favour the same side of a comparison in every round.
    """
    ctypes.CDLL(None).malloc(ctypes.c_size_t(_SHIFT_BYTES + secrets.randbelow(_SHIFT_BYTES)))


def describe() -> str:
    """Return the allocator's settings, for `Environment.allocator`. Runs are compared by this text."""
    return "glibc, keeping freed memory" if _is_default_glibc() else " ".join(_user_settings()) or "the system's"


def _user_settings() -> list[str]:
    return sorted(
        f"{name}={value}"
        for name, value in os.environ.items()
        if name in ("MALLOC_MMAP_MAX_", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_")
        or (name in ("LD_PRELOAD", "GLIBC_TUNABLES") and "malloc" in value)
    )


def _is_default_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc" and not _user_settings()
