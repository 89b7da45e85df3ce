"""A side is one way of running the program: eager, compiled or in float64. Each use starts from a fresh build."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from compilewatch.contract.names import Status
from compilewatch.stages.accuracy import snapshot
from compilewatch.stages.accuracy.snapshot import Leaf, Snapshot, State
from compilewatch.stages.isolation import threads
from compilewatch.stages.isolation.task import phase
from compilewatch.stages.models import seed
from compilewatch.stages.tensors import leaves

_EVIDENCE_ONLY = ("float64", "jittered eager")


@dataclass(frozen=True)
class Call:
    run: Callable[[], Any]  # returns the outputs
    state: Callable[[], State] = dict
    reuses_outputs: bool = False  # as CUDA graphs do, by design


Side = Callable[[], Iterator[Call]]


class Observer:
    """Runs sides from the same start. The first that it runs, eager, defines that start."""

    def __init__(self) -> None:
        self.drew_random_numbers = False
        self._start: dict[str, Leaf] | None = None

    def run(
        self,
        side: Side,
        name: str,
        blame: Status,
        around: AbstractContextManager[Any] | None = None,
        first_seed: int = 1,
    ) -> Iterator[Snapshot]:
        calls, number = side(), 0
        earlier: dict[str, Any] = {}
        known: dict[str, Leaf] = {}
        as_users_do = nullcontext if name in _EVIDENCE_ONLY else threads.every
        while True:
            with phase("building the model and its inputs", "eager_error"):
                call = next(calls, None)
            if call is None:
                return
            if number == 0:
                known = self._align(call.state())
            seed(first_seed + number)
            number += 1
            before = _generators()
            with phase(f"running {name} call {number}", blame), as_users_do(), around or nullcontext():
                outputs = dict(leaves(call.run(), "output"))
                if torch.cuda.is_initialized():
                    torch.cuda.synchronize()
            self.drew_random_numbers |= name == "eager" and _generators() != before
            with phase(f"reading the results of {name} call {number}", blame):
                taken = snapshot.take({"output": outputs, **call.state(), "earlier output": earlier}, known)
            earlier = {} if call.reuses_outputs else {f"the previous call's {k}": v for k, v in outputs.items()}
            known = taken.leaves
            yield taken

    def _align(self, state: State) -> dict[str, Leaf]:
        """A build that ignores our seeds still gives every side eager's weights and inputs."""
        state = {role: values for role, values in state.items() if role != "gradient"}
        if self._start is None:
            self._start = snapshot.take(state, {}).leaves
            return self._start
        for name, tensor in (item for values in state.values() for item in values.items()):
            wanted = self._start.get(name)
            if wanted and wanted.strides is not None and getattr(tensor, "shape", None) == wanted.value.shape:
                values = wanted.value.to(tensor.device, tensor.dtype)
                if 0 not in tensor.stride() and not torch.equal(values, tensor):
                    tensor.data.copy_(values)
        return self._start


def _generators() -> list[object]:
    states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]
    numpy = sys.modules.get("numpy")
    numpy_state = numpy and numpy.random.get_state()
    return [*(each.tolist() for each in states), random.getstate(), numpy_state and (numpy_state[1][0], numpy_state[2])]
