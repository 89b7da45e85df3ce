"""Let each rank run the accuracy rule by itself, although every call of the model needs all the ranks."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import torch

from compilewatch.engine.ranks import from_every_rank
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.subject import Call, CallSequence
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.subjects.workloads.parallel import unsharded
from compilewatch.engine.tensors import Function

_Request = tuple[int, str]  # a call's number, and the name of its sequence


class SharedCalls:
    """Gives out call sequences that are safe to run on some ranks only.

    The rule reruns eager only for as long as something looks wrong, so the ranks may want different reruns. Before each
    call, all say what they want. One request is chosen, and the ranks that wanted something else make that call too.
    """

    def __init__(self, **sequences: CallSequence) -> None:
        self._sequences = sequences
        self._current: Iterator[Call] = iter(())

    def __enter__(self) -> "SharedCalls":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            self._help_others_until(None)

    def __getitem__(self, name: str) -> CallSequence:
        def calls() -> Iterator[Call]:
            for number in itertools.count(1):
                self._help_others_until((number, name))
                if (call := self._next_call((number, name))) is None:
                    return
                yield call

        return calls

    def _help_others_until(self, wanted: _Request | None) -> None:
        # The highest number wins, so a sequence that has begun is finished first.
        while (chosen := max(filter(None, from_every_rank(wanted)), default=None)) != wanted:
            assert chosen
            with contextlib.suppress(Exception):  # as float64 may raise; the rank that asked will deal with that
                if call := self._next_call(chosen):
                    seed_all(chosen[0])
                    call.run()

    def _next_call(self, request: _Request) -> Call | None:
        if request[0] == 1:
            self._current = self._sequences[request[1]]()
        return next(self._current, None)


def call_with_whole_gradients(workload: Workload, run: Function, *, reuses_outputs: bool = False) -> Call:
    """Return a call after which every rank has all of each gradient, and so comes to the same view of it."""
    gradients: dict[str, torch.Tensor] = {}

    def run_and_gather() -> Any:
        outputs = run()
        gradients.update({name: unsharded(each) for name, each in workload.state()["gradient"].items()})
        return outputs

    return Call(run_and_gather, lambda: workload.state() | {"gradient": gradients}, reuses_outputs)
