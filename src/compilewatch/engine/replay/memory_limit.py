"""Keep the memory of a check small beside the program's own."""

import contextlib
import ctypes
from collections.abc import Iterator
from pathlib import Path

import torch

from compilewatch.engine.replay.profiling_hook import unfollowed
from compilewatch.engine.replay.refusal import TooLarge

# The aim is a quarter of the program's peak. The rest is left for the operator that crosses the limit.
_SHARE_OF_PEAK = 0.15
_ALWAYS_ALLOWED = 48 << 20
_UNCOUNTED = 1 << 20  # the memory in use is looked up only after this many further bytes
_CPU = torch.device("cpu")

_programs_peak: dict[torch.device, int] = {}
_peak_after_check: dict[torch.device, int] = {}


@contextlib.contextmanager
def apart_from_the_programs_peak() -> Iterator[None]:
    """Mark a check, so that a peak which it causes does not raise the limit of the next one."""
    for device in _devices_in_use():
        used, peak = _usage(device)
        is_programs = peak > _peak_after_check.get(device, 0)
        _programs_peak[device] = peak if is_programs else max(used, _programs_peak.get(device, 0))
    before = _usage(_CPU)[0]
    try:
        yield
    finally:
        if _usage(_CPU)[0] > before + _ALWAYS_ALLOWED:
            _return_freed_memory()
        _peak_after_check.update((device, _usage(device)[1]) for device in _devices_in_use())


class MemoryLimit:
    """Raises TooLarge when a check would outgrow its share. A `generous` one may use half of all free memory.

    What is `lasting` is still held when the program reaches its own peak, so it cannot use the room below that peak.
    """

    def __init__(self, *, generous: bool = False, lasting: bool = False) -> None:
        self._generous, self._lasting = generous, lasting
        self._ceilings: dict[torch.device, int] = {}
        self._first_rooms: dict[torch.device, int] = {}
        self._uncounted = 0
        self.is_half_used = False  # at any time so far

    def room(self, device: torch.device) -> int:
        """Return the bytes that may still be allocated."""
        used, peak = _usage(device)
        if device not in self._ceilings:
            peak = _programs_peak.get(device, peak)
            if device == _CPU and used > peak + _ALWAYS_ALLOWED:
                _return_freed_memory()  # or what an earlier replay has freed would raise this one's ceiling
                used = _usage(device)[0]
            share = max(_ALWAYS_ALLOWED, int(_SHARE_OF_PEAK * peak)) + (0 if self._lasting else max(0, peak - used))
            half_of_free = _free_bytes(device) // 2
            self._ceilings[device] = used + (half_of_free if self._generous else min(share, half_of_free))
        return self._ceilings[device] - used

    def reserve(self, size: int, device: torch.device) -> None:
        """Call this before allocating."""
        if self._is_time_to_look(size):
            self._require(size, device)

    def note(self, size: int, device: torch.device) -> None:
        """Call this after an operator has allocated."""
        if self._is_time_to_look(size):
            self._require(0, device)

    def _require(self, size: int, device: torch.device) -> None:
        with unfollowed():  # this reads files
            if self.room(device) < size + _ALWAYS_ALLOWED // 2:
                _return_freed_memory()
            room = self.room(device)
            self.is_half_used |= room - size < self._first_rooms.setdefault(device, room) / 2
            if room < size:
                raise TooLarge

    def _is_time_to_look(self, size: int) -> bool:
        self._uncounted += size
        if self._uncounted < _UNCOUNTED:
            return False
        self._uncounted = 0
        return True


def _return_freed_memory() -> None:
    """Shrink the heap. The small tensors that a check keeps lie between freed ones, which then stay resident."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _devices_in_use() -> list[torch.device]:
    return [_CPU, torch.device("cuda", torch.cuda.current_device())] if torch.cuda.is_initialized() else [_CPU]


def _usage(device: torch.device) -> tuple[int, int]:
    """Return the bytes that this process uses now, and the most that it has used."""
    if device.type == "cuda":
        return torch.cuda.memory_allocated(device), torch.cuda.max_memory_allocated(device)
    status = Path("/proc/self/status").read_bytes()
    return _field(status, b"VmRSS:"), _field(status, b"VmHWM:")


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    available = _field(Path("/proc/meminfo").read_bytes(), b"MemAvailable:")
    limit, used = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory.current")
    has_limit = limit.exists() and limit.read_text().strip().isdecimal()
    return min(available, int(limit.read_text()) - int(used.read_text())) if has_limit else available


def _field(table: bytes, name: bytes) -> int:
    return int(table.partition(name)[2].split(maxsplit=1)[0]) * 1024
