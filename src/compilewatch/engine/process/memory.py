"""Count the bytes that this process has allocated, exactly enough to see a slow leak."""

import ctypes

import torch


class _HeapTotals(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()  # noqa: SIM905
    )


def allocated_bytes(device: str) -> int:
    """Return the bytes in use on the heap and on the device. Resident memory would not do: it includes freed blocks."""
    on_device = getattr(torch.get_device_module(device), "memory_allocated", int)()
    if not (read_totals := getattr(ctypes.CDLL(None), "mallinfo2", None)):
        return on_device
    read_totals.restype = _HeapTotals
    totals = read_totals()
    return int(on_device + totals.uordblks + totals.hblkhd)


def sees_tensors(device: str) -> bool:
    """Return whether `allocated_bytes` counts tensors. It does not with another malloc, or a glibc older than 2.33."""
    before, probe = allocated_bytes(device), torch.empty(1 << 20, dtype=torch.uint8, device=device)
    return allocated_bytes(device) - before >= probe.nbytes / 2
