"""Run a compiled training loop and its eager references side by side, on the same batches.

Two correct loops drift apart, so their distance says little. Four copies of the model run instead:

- `compiled` and `eager` each train by themselves. They give the two curves.
- `shadow` is eager too, but takes compiled's weights before every pass. So it shows that one pass's own error.
- `noisy` is eager, with noise as large as that error added to its gradients. It shows how far such errors carry.

Repro scripts copy this code; see scripts/copy_source.py.
"""

import contextlib
import copy
import gc
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch

from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.internals.dynamo import counts
from compilewatch.engine.process.memory import allocated_bytes
from compilewatch.engine.process.phases import COMPILED_PHASE, own_work, phase
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.workloads.parallel import unsharded
from compilewatch.engine.subjects.workloads.train_loop import TrainLoop
from compilewatch.engine.tensors import Function, Inputs, State, named_leaves, plain_parts, tensors_in

_SAMPLED_WEIGHTS = 4099  # of each parameter


class Distance(NamedTuple):
    """How far a tensor is from a reference, relative to that reference."""

    rms: float = 0
    largest: float = 0
    slope: float = 0  # 0.01 if the tensor is, on the whole, 1% too large


@dataclass
class ComparedPass:
    """One pass of compiled and of the shadow, from the same weights."""

    step: int
    is_evaluation: bool
    run: Callable[[TrainLoop], Any]  # repeats the pass with any copy of the model, and returns its outputs
    compiled: State
    eager: State
    distances: dict[str, Distance]


@dataclass
class StepRecord:
    step: int
    has_new_shapes: bool
    losses: dict[str, float] = field(default_factory=dict)  # by the name of the copy
    gradients: dict[str, Distance] = field(default_factory=dict)  # compiled's from the shadow's
    # The distance of compiled's and noisy's weights from eager's, as a share of how far eager's have moved.
    error: float = 0
    noise: float = 0
    growth: Counter[str] = field(default_factory=Counter)  # bytes kept by compiled, by eager, and by the whole process
    compiles: int = 0


class Lockstep:
    """`new_workload(compiler)` builds one copy. `inspect` is shown every pass, before the weights change."""

    def __init__(self, new_workload: Function, compiler: Compiler | None, inspect: Callable[[ComparedPass], None]):
        self._inspect = inspect
        self.compiled: TrainLoop = new_workload(compiler)
        self._eager, self._shadow, self._noisy = (new_workload(None) for _ in range(3))
        self._settings = self._eager.instance.settings
        for other in (self.compiled, self._noisy):  # in case the model's build ignores our seeds
            load_state(other, _weights_and_buffers(self._eager))
        self._first_weights = _sample_weights(self._eager)
        self._shapes: set[str] = set()
        self._frames_when_frozen: int | None = None
        self._noise = torch.Generator(self._settings.device).manual_seed(0)  # the same on every rank

    def run_step(self, number: int, run_compiled: Function = lambda step: step()) -> StepRecord:
        frames, allocated = counts()["frames"], self._allocated_bytes()
        record = self._train(number, run_compiled)
        workload = self._settings.workload
        if number % workload["evaluate_every"] == 0 or number == workload["steps"]:
            inputs = self._eager.instance.inputs
            evaluate = self._seeded(number, lambda each: each.evaluate(_copy_for(each, inputs)))
            self._inspect(self._compare(record, evaluate, run_compiled, is_evaluation=True))
        record.compiles = counts()["frames"] - frames
        record.growth["process"] = self._allocated_bytes() - allocated
        return record

    def compare_on_new_batches(self, number: int) -> ComparedPass:
        """Compute gradients once more, without updating the weights."""
        return self._compare(StepRecord(number, False), self._draw_batches(number)[1], lambda step: step())

    def _train(self, number: int, run_compiled: Function) -> StepRecord:
        shapes, accumulate = self._draw_batches(number)
        record = StepRecord(number, has_new_shapes=not shapes <= self._shapes)
        self._shapes |= shapes
        with phase(f"running step {number} eagerly", "eager_error"), self._metered(record, "eager"):
            record.losses["eager"] = float(accumulate(self._eager)["loss"])
            self._eager.update()
        compared = self._compare(record, accumulate, run_compiled)
        record.losses["compiled"] = float(*compared.compiled["output"].values())
        record.gradients = {name: compared.distances[name] for name in compared.eager["gradient"]}
        self._inspect(compared)
        del compared
        with phase(f"ending compiled step {number}", "error", COMPILED_PHASE), self._metered(record, "compiled"):
            run_compiled(self.compiled.update)
        with phase(f"running step {number} eagerly with noise", "inconclusive"):
            record.losses["noisy"] = float(accumulate(self._noisy)["loss"])
            self._add_noise(record.gradients)
            self._noisy.update()
            eager = _sample_weights(self._eager)
            moved = float((eager - self._first_weights).norm()) or 1
            record.error, record.noise = (
                float((_sample_weights(each) - eager).norm()) / moved for each in (self.compiled, self._noisy)
            )
        return record

    def _draw_batches(self, number: int) -> tuple[set[str], Function]:
        """Return the shapes of a step's batches, and a function that computes a copy's gradients on them."""
        with phase(f"getting the batches of step {number}", "eager_error"):
            seed_all(self._settings.seed(number))
            batches = self._eager.next_batches()
        shapes = {str([tensor.shape for tensor in tensors_in(batch) if not tensor.is_nested]) for batch in batches}
        return shapes, self._seeded(number, lambda each: each.accumulate([_copy_for(each, batch) for batch in batches]))

    def _seeded(self, number: int, action: Function) -> Function:
        def run(workload: TrainLoop) -> Any:
            seed_all(self._settings.seed(number))
            return action(workload)

        return run

    def _compare(
        self, record: StepRecord, action: Function, run_compiled: Function, *, is_evaluation: bool = False
    ) -> ComparedPass:
        state = self.compiled.state()
        start = state["parameter"] | {name: each.detach().clone() for name, each in state["buffer"].items()}
        del state  # it holds the last step's gradients

        def repeat(workload: TrainLoop) -> Any:
            with own_work("copying the weights"):
                load_state(workload, start)
            return action(workload)

        title = f"the evaluation after step {record.step}" if is_evaluation else f"step {record.step}"
        with phase(f"running {title} eagerly from compiled's weights", "eager_error"):
            eager = results_of(self._shadow, repeat(self._shadow), is_evaluation)
        with phase(f"running {title} compiled", "error", COMPILED_PHASE):
            with self._metered(record, "compiled"):
                outputs = run_compiled(partial(action, self.compiled))
            compiled = results_of(self.compiled, outputs, is_evaluation)
            with self._metered(record, "compiled"):
                del outputs
        with own_work("comparing the results"):
            expected, actual = (
                {k: v for values in each.values() for k, v in values.items()} for each in (eager, compiled)
            )
            distances = {name: distance_between(actual.get(name), expected.get(name)) for name in expected | actual}
        return ComparedPass(record.step, is_evaluation, repeat, compiled, eager, distances)

    @contextlib.contextmanager
    def _metered(self, record: StepRecord, name: str) -> Iterator[None]:
        before = self._allocated_bytes()
        yield
        record.growth[name] += self._allocated_bytes() - before

    def _allocated_bytes(self) -> int:
        gc.collect()
        if (frames := counts()["frames"]) != self._frames_when_frozen:
            gc.freeze()  # or every later collection would walk through all that the compiler keeps
            self._frames_when_frozen = frames
        return allocated_bytes(self._settings.device)

    def _add_noise(self, errors: dict[str, Distance]) -> None:
        for name, gradient in self._noisy.state()["gradient"].items():
            for part in (each for each in plain_parts(gradient) if each.is_floating_point() and name in errors):
                size = (
                    min(max(errors[name].rms, torch.finfo(part.dtype).eps), 1)
                    * part.float().norm()
                    / part.numel() ** 0.5
                )
                part.add_(torch.empty_like(part).normal_(generator=self._noise).mul_(size))


def results_of(workload: TrainLoop, outputs: Any, is_evaluation: bool) -> State:
    """Return what a pass has produced. Every rank must call this."""
    state = workload.state()
    leaves = named_leaves(outputs, "output")
    return {
        "output": {name: leaf.clone() if torch.is_tensor(leaf) else leaf for name, leaf in leaves},
        "buffer": state["buffer"],
        "gradient": {} if is_evaluation else {name: unsharded(each) for name, each in state["gradient"].items()},
    }


def distance_between(value: Any, reference: Any) -> Distance:
    """Return an infinite distance if the two differ in shape, in dtype or in where they are not finite."""
    if not (torch.is_tensor(value) and torch.is_tensor(reference)):
        return Distance() if type(value) is type(reference) and value == reference else Distance(torch.inf, torch.inf)
    if value.shape != reference.shape or (value.dtype != reference.dtype and reference.dtype != torch.float64):
        return Distance(torch.inf, torch.inf)
    value, reference = (
        _flat_floats(each, torch.promote_types(reference.dtype, torch.float32)) for each in (value, reference)
    )
    difference = value - reference
    if not difference.sum().isfinite():
        same = (value == reference) | (value.isnan() & reference.isnan())
        difference, reference = difference.masked_fill(same, 0).nan_to_num(torch.inf), reference.nan_to_num(0, 0, 0)
    if not (difference.numel() and (largest := difference.abs().max())):
        return Distance()
    scale = reference.abs().max()
    difference, reference = difference.div_(scale), reference / scale  # so that no square underflows
    size = reference @ reference
    norms = torch.stack([(difference @ difference / size).sqrt(), largest / scale, difference @ reference / size])
    return Distance(*norms.nan_to_num(torch.inf, torch.inf).tolist())


def load_state(workload: TrainLoop, values: dict[str, torch.Tensor]) -> None:
    for name, tensor in _weights_and_buffers(workload).items():
        if name in values and values[name].shape == tensor.shape:
            for target, source in zip(plain_parts(tensor), plain_parts(values[name]), strict=False):
                if 0 not in target.stride():
                    target.data.copy_(source)


def _flat_floats(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    tensor = (tensor if tensor.layout == torch.strided else tensor.to_dense()).detach().to(dtype)
    return (torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor).flatten()


def _weights_and_buffers(workload: TrainLoop) -> dict[str, torch.Tensor]:
    state = workload.state()
    return state["parameter"] | state["buffer"]


def _copy_for(workload: TrainLoop, inputs: Inputs) -> Inputs:
    with own_work("copying a batch"):
        return workload.instance.move_inputs(copy.deepcopy(inputs))


def _sample_weights(workload: TrainLoop) -> torch.Tensor:
    parts = [part.flatten() for each in workload.module.parameters() for part in plain_parts(each)]
    samples = [_flat_floats(part[:: len(part) // _SAMPLED_WEIGHTS + 1], part.dtype).double() for part in parts]
    return torch.cat(samples).cpu() if samples else torch.zeros(1)
