"""What two calls' snapshots differ in, other than their tensors' values."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from compilewatch.stages.accuracy.snapshot import Snapshot

Key = tuple[int, str]  # the call, from 1, and the tensor's name


@dataclass(frozen=True)
class Difference:
    """One that needs no margin: of structure, type, shape, aliasing or a plain value."""

    key: Key
    kind: str
    detail: str


def differences(call: int, expected: Snapshot, found: Snapshot) -> Iterator[Difference]:
    for name in sorted(expected.leaves.keys() ^ found.leaves.keys()):
        where = "eager" if name in expected.leaves else "the compiled run"
        yield Difference((call, name), "structure", f"{name} exists only in {where}")
    for name, eager in expected.leaves.items():
        ours, key = found.leaves.get(name), (call, name)
        if ours is None:
            continue
        if isinstance(eager.value, torch.Tensor) and isinstance(ours.value, torch.Tensor):
            if ours.value.shape != eager.value.shape:
                yield Difference(
                    key, "shape", f"{name} has shape {[*ours.value.shape]}, and {[*eager.value.shape]} in eager"
                )
            elif ours.type != eager.type:
                yield Difference(key, "dtype", f"{name} is {ours.type}, and {eager.type} in eager")
        elif ours.type != eager.type:
            yield Difference(key, "structure", f"{name} is {ours.type}, and {eager.type} in eager")
        elif ours.value != eager.value:
            yield Difference(key, "values", f"{name} is {ours.value!r:.200}, and {eager.value!r:.200} in eager")
    for first, second in sorted(expected.aliases ^ found.aliases):
        where = "in eager" if (first, second) in expected.aliases else "when compiled"
        yield Difference((call, second), "aliasing", f"{first} and {second} share memory only {where}")
