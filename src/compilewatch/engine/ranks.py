"""Let the processes of a `ddp` or `fsdp` case talk to each other. With one process, these do the obvious thing.

Every rank must make the same calls in the same order. So a decision that leads to another step of the model has to go
through `on_any_rank`.
"""

import os
from collections import defaultdict
from datetime import timedelta
from typing import Any, TypeVar

from torch import distributed

Shared = TypeVar("Shared")


def join_ranks(device: str, **rendezvous: Any) -> None:
    """Start the process group. It uses only the loopback interface, so it works without a network."""
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    backend = "gloo" if device == "cpu" else f"cpu:gloo,{device}:{distributed.get_default_backend_for_device(device)}"
    # A rank may wait for hours while rank 0 queues for the device. The case's own timeout is what ends a hang.
    distributed.init_process_group(backend, timeout=timedelta(days=7), **rendezvous)


def own_rank() -> int:
    return distributed.get_rank() if rank_count() > 1 else 0


def rank_count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def from_every_rank(value: Shared) -> list[Shared]:
    """Wait for the other ranks, and return the value that each gave."""
    values = [value] * rank_count()
    if len(values) > 1:
        distributed.all_gather_object(values, value)
    return values


def on_any_rank(holds: bool) -> bool:
    return any(from_every_rank(holds))


def describe_different_graphs(graphs: list[str]) -> str | None:
    """Take a hash of each graph that this rank compiled, and return a message if the ranks' graphs are not the same."""
    ranks_by_graphs = defaultdict(list)
    for rank, hashes in enumerate(from_every_rank(graphs)):
        ranks_by_graphs[frozenset(hashes)].append(rank)
    if len(ranks_by_graphs) == 1:
        return None
    in_common = frozenset.intersection(*ranks_by_graphs)
    groups = (
        f"rank {' and '.join(map(str, ranks))} compiled {len(hashes)}, with {len(hashes - in_common)} that not all have"
        for hashes, ranks in ranks_by_graphs.items()
    )
    return f"the ranks compiled different graphs, so one may wait while another compiles: {'; '.join(groups)}"
