"""Set how many threads torch uses.

OpenMP's threads spin while they wait for each other, so cases that run at once with all threads each can be thirty
times slower. Work whose thread count does not matter therefore uses only its share of the cores. Work that needs all
the threads, but is not timed, makes them sleep instead of spin.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

_IDLE_POOLS = 2  # with the working pool, that is more threads than CPUs, even with two CPUs per core
_counts: dict[str, int] = {}  # empty outside a child process, where the thread count is left alone


def configure(count: int, parallel_cases: int) -> None:
    _counts.update(all=count, share=max(1, count // parallel_cases))
    torch.set_num_threads(count)


def use_all() -> AbstractContextManager[None]:
    """Use all the run's threads, as the user's own program would."""
    return _using(_counts.get("all"))


@contextmanager
def use_all_without_spinning() -> Iterator[None]:
    """Use all the run's threads, beside other cases. The results are those of `use_all`.

    GNU OpenMP reads its settings only once, but it stops spinning whenever it has more threads than there are CPUs.
    Each Python thread that calls torch gets a pool of its own, so a few idle ones have that effect.
    """
    pools = _IDLE_POOLS if _counts.get("share") != _counts.get("all") else 0
    started, finished = threading.Semaphore(0), threading.Event()

    def keep_idle_pool() -> None:
        try:
            torch.ones(1 << 17, device="cpu")  # large enough to be filled in parallel
        finally:
            started.release()
        finished.wait()

    with use_all():
        helpers = [threading.Thread(target=keep_idle_pool, daemon=True) for _ in range(pools)]
        try:
            for helper in helpers:
                helper.start()
                started.acquire()
            yield
        finally:
            finished.set()


def fair_share() -> AbstractContextManager[None]:
    """Use the run's threads divided by the number of cases that run at once."""
    return _using(_counts.get("share"))


@contextmanager
def _using(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    if count is None or count == before:
        yield
        return
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
