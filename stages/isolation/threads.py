"""How many threads torch uses.

OpenMP's threads spin while they wait for each other, so cases that overlap with all threads each can be thirty times
slower. Work that only gathers evidence therefore keeps to its share of the cores.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from compilewatch.contract.job import Job
from compilewatch.stages.isolation import limits

_counts: dict[str, int] = {}  # empty outside a case's process, and then nothing is changed


def configure(job: Job) -> None:
    _counts.update(every=limits.threads(job), share=max(1, limits.threads(job) // limits.jobs(job)))
    torch.set_num_threads(_counts["every"])


def every() -> AbstractContextManager[None]:
    return _using(_counts.get("every"))


def own_share() -> AbstractContextManager[None]:
    return _using(_counts.get("share"))


@contextmanager
def _using(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    if count in (None, before):
        yield
        return
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
