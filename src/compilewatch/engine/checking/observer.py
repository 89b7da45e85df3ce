"""Run a sequence of calls, and take a snapshot after each."""

import random
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from compilewatch.contract.names import Status
from compilewatch.engine.checking.snapshot import EARLIER_OUTPUT, SavedValue, Snapshot, take_snapshot, to_dense_cpu
from compilewatch.engine.devices import Device
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.process import threads
from compilewatch.engine.process.phases import COMPILED_PHASE, own_work, phase
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.subject import CallSequence
from compilewatch.engine.tensors import State, named_leaves


@dataclass(frozen=True)
class Execution:
    """One way to run the code under test, such as eagerly, compiled or in float64."""

    label: str  # for messages
    calls: CallSequence
    is_compiled: bool = False
    all_threads: bool = True  # the thread count affects rounding, so the results that users would get need them all
    context: AbstractContextManager[Any] = nullcontext()  # noqa: RUF009  # entered around each call
    first_seed: int = 1

    def threads_for_call(self, number: int) -> AbstractContextManager[None]:
        if not self.all_threads:
            return nullcontext()
        # A compile may time kernels to choose between them, so its threads must behave as in the user's program.
        return threads.use_all() if self.is_compiled and number == 1 else threads.use_all_without_spinning()


class Observer:
    """Runs executions from the same weights and inputs. The first execution, which is eager, defines them.

    Without `seeds`, the generators are left alone, for calls that set them themselves.
    """

    def __init__(self, device: Device, *, seeds: bool = True) -> None:
        self.draws_random_numbers = False
        self._device, self._seeds = device, seeds
        self.initial_values: dict[str, SavedValue] | None = None

    def run(self, execution: Execution) -> Iterator[Snapshot]:
        calls, number, is_first_execution = execution.calls(), 0, self.initial_values is None
        status: Status = "error" if execution.is_compiled else "eager_error"
        tag = COMPILED_PHASE if execution.is_compiled else None
        earlier: dict[str, Any] = {}
        while True:
            with phase("building the model and its inputs", "eager_error"):
                call = next(calls, None)
            if call is None:
                return
            if number == 0:
                with own_work("copying the weights and inputs"):
                    saved = self._restore_initial_values(call.state())
            if self._seeds:
                seed_all(execution.first_seed + number)
            number += 1
            rng_before = self._rng_states()
            running = f"running {execution.label} call {number}"
            with phase(running, status, tag), execution.threads_for_call(number), execution.context:
                returned = call.run()
                self._device.synchronize()
            self.draws_random_numbers |= is_first_execution and self._rng_states() != rng_before
            reading = f"reading the results of {execution.label} call {number}"
            with phase(reading, status, tag), own_work(reading):  # a crash here is from a corrupt tensor
                outputs = dict(named_leaves(returned, "output"))
                snapshot = take_snapshot(
                    {"output": outputs, **call.state(), EARLIER_OUTPUT: earlier}, saved, may_sketch=True
                )
            earlier = {} if call.reuses_outputs else {f"the previous call's {k}": v for k, v in outputs.items()}
            saved = snapshot.values
            yield snapshot

    def _restore_initial_values(self, state: State) -> dict[str, SavedValue]:
        """Copy the first execution's weights and inputs into this one, in case the model's build ignores our seeds."""
        state = {role: values for role, values in state.items() if role != "gradient"}
        if self.initial_values is None:
            self.initial_values = take_snapshot(state, {}).values
            return self.initial_values
        for name, tensor in (item for values in state.values() for item in values.items()):
            initial = self.initial_values.get(name)
            is_writable = has_plain_storage(tensor) and not tensor.is_quantized and 0 not in tensor.stride()
            if initial and initial.strides is not None and is_writable and tensor.shape == initial.value.shape:
                values = initial.value.to(tensor.device, tensor.dtype)
                if not to_dense_cpu(values).equal(to_dense_cpu(tensor)):
                    tensor.data.copy_(values)
        return self.initial_values

    def _rng_states(self) -> list[object]:
        numpy = sys.modules.get("numpy")
        numpy_state = numpy and numpy.random.get_state()
        return [self._device.rng_state(), random.getstate(), numpy_state and (numpy_state[1][0], numpy_state[2])]
