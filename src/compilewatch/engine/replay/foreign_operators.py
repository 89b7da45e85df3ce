"""Let eager run a graph without running its collectives and custom operators a second time.

Such an operator may talk to other ranks, count, or write a file. So its arguments and results are noted while the real
call runs. Eager gets the noted results, and the arguments that it would have passed are compared with the noted ones.
No rank ever waits for another's check.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from compilewatch.engine.checking.error_norms import error_norms
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.internals import operators, replay
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.refusal import CannotCheck

_HOST = torch.device("cpu")


@dataclass(frozen=True)
class _Noted:
    """A tensor's values on the host. On a GPU, a copy could land in a CUDA graph's memory, which torch forbids."""

    values: torch.Tensor
    device: torch.device
    strides: tuple[int, ...]

    def restore(self) -> torch.Tensor:
        values = self.values
        if 0 in self.strides:
            return values.to(self.device, copy=True)
        return torch.empty_strided(values.shape, self.strides, dtype=values.dtype, device=self.device).copy_(values)


@dataclass(frozen=True)
class _ForeignCall:
    operator: str
    settings: str  # the arguments that are not tensors, and the shapes of those that are
    inputs: list[_Noted | None]  # None for a weight that the recording shares
    changed_inputs: dict[int, _Noted]
    results: Any


class ForeignCalls:
    """The calls of one real forward or backward pass. `shared_storages` are inputs that are known not to change."""

    def __init__(self, shared_storages: set[int | None], memory: MemoryLimit) -> None:
        self._shared_storages, self._memory = shared_storages, memory
        self._is_inside = False
        self.calls: list[_ForeignCall] = []
        self.refusal: CannotCheck | None = None
        self.pairing: list[_ForeignCall] = []  # the real call that goes with each of eager's, once that is known

    def noting(self) -> contextlib.AbstractContextManager[None]:
        return operators.around_foreign_operators(self._note)

    def _note(self, operator: Any, args: Any, kwargs: Any, call: Callable[[], Any]) -> Any:
        tensors = [each for each in operators.leaves_of((args, kwargs)) if torch.is_tensor(each)]
        is_plain = all(type(each) in (torch.Tensor, torch.nn.Parameter) for each in tensors)
        if self._is_inside or self.refusal or not is_plain or _is_seen_through(operator):
            return call()
        with self._without_failing():
            name, settings, tensors = _describe(operator, args, kwargs)
            before = [
                None if replay.storage_id(each) in self._shared_storages else self._keep(each) for each in tensors
            ]
        self._is_inside = True
        try:
            results = call()
        finally:
            self._is_inside = False
        if not self.refusal:
            with self._without_failing():
                self._add(operator, _ForeignCall(name, settings, before, {}, results), tensors)
        return results

    def _add(self, operator: Any, call: _ForeignCall, tensors: list[torch.Tensor]) -> None:
        changed = {}
        if operators.communicates(operator):  # Inductor makes these work in place, and eager does not
            operators.map_only(torch.Tensor, operators.finish_collective, call.results)
        else:
            for position, (tensor, before) in enumerate(zip(tensors, call.inputs, strict=True)):
                if before and not _have_same_bytes((after := self._keep(tensor)).values, before.values):
                    changed[position] = after
        results = operators.map_only(torch.Tensor, self._keep, call.results)
        self.calls.append(_ForeignCall(call.operator, call.settings, call.inputs, changed, results))

    def _keep(self, tensor: torch.Tensor) -> _Noted:
        if replay.is_capturing_cuda_graph():
            raise CannotCheck("a CUDA graph was being recorded")
        self._memory.reserve(tensor.numel() * tensor.element_size(), _HOST)
        return _Noted(tensor.detach().to(_HOST, copy=True), tensor.device, tensor.stride())

    @contextlib.contextmanager
    def _without_failing(self) -> Iterator[None]:
        """This runs inside the program's own call, which no exception of ours may reach."""
        try:
            yield
        except CannotCheck as refusal:
            self.refusal = refusal.with_traceback(None)
        except Exception as error:
            self.refusal = CannotCheck(f"compilewatch could not note an operator's results: {type(error).__name__}")


class Substitutes:
    """Answers one eager run's foreign operators from the real call's. `arguments` collects what both sides passed."""

    def __init__(self, noted: ForeignCalls) -> None:
        self.arguments: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}  # eager's and the real call's, by name
        self.was_used = False
        self.start_pass(noted)

    def start_pass(self, noted: ForeignCalls) -> None:
        self._noted, self._count = noted, 0
        self.arguments.clear()

    def run(self, operator: Any, args: Any, kwargs: Any) -> Any:
        self.was_used = True
        name, settings, tensors = _describe(operator, args, kwargs)
        with operators.outside_dispatch_modes():
            if self._count == len(self._noted.pairing):
                self._noted.pairing.append(self._find(name, settings, tensors))
            real = self._noted.pairing[self._count]
            self._count += 1
            if (real.operator, real.settings) != (name, settings):
                raise CannotCheck(f"eager does not call {name} in the same way each time")
            for position, (tensor, noted) in enumerate(zip(tensors, real.inputs, strict=True)):
                # An argument that is only filled in holds anything before the call.
                if noted and not (position in real.changed_inputs and _differ_much(tensor, noted)):
                    path = f"argument {position + 1} of {name} (its call {self._count} in the graph)"
                    self.arguments[path] = tensor.detach().to(_HOST, copy=True), noted.values
            declared = operators.written_tensors(operator, args, kwargs)
            for position, after in real.changed_inputs.items():
                if not any(tensors[position] is each for each in declared):
                    raise CannotCheck(f"{name} changes an argument, and is not declared to", "Add it to mutates_args.")
                tensors[position].detach().copy_(after.values)
            return operators.map_only(_Noted, _Noted.restore, real.results)

    def _find(self, name: str, settings: str, tensors: list[torch.Tensor]) -> _ForeignCall:
        """Return the real call with the nearest arguments. The compiler may have changed the order of the calls."""
        if self._noted.refusal:
            raise self._noted.refusal
        unused = [call for call in self._noted.calls if not any(call is each for each in self._noted.pairing)]
        alike = [call for call in unused if (call.operator, call.settings) == (name, settings)]
        if not alike:
            raise CannotCheck(f"the compiled code was not seen to call {name} as eager does")
        for call in alike:  # usually the first
            if not any(noted and _differ_much(each, noted) for each, noted in zip(tensors, call.inputs, strict=True)):
                break
        else:
            call = alike[0]
        for tensor, noted in zip(tensors, call.inputs, strict=True):
            harmless = [
                _layout(tensor, each) for each in (tensor.stride(), torch.empty(tensor.shape, device="meta").stride())
            ]
            if noted and "c10d" not in name and _layout(tensor, noted.strides) not in harmless:
                raise CannotCheck(f"the compiled code passes {name} other strides than eager, which may matter to it")
        return call


def _is_seen_through(operator: Any) -> bool:
    return operators.launches_triton_kernel(operator) or operators.is_composite(operator)


def _describe(operator: Any, args: Any, kwargs: Any) -> tuple[str, str, list[torch.Tensor]]:
    """Return an operator's name, its other arguments as text, and its tensors."""
    name, arguments = operators.full_name(operator), operators.arguments_by_name(operator, args, kwargs)
    if operators.communicates(operator):  # Inductor picks another form of the same collective
        name = name.replace("_autograd", "").removesuffix("_out").removesuffix("_")
        arguments.pop("out", None)
    leaves = operators.leaves_of(list(arguments.values()))
    settings = [tuple(each.shape) if torch.is_tensor(each) else _as_number(each) for each in leaves]
    return name, repr(settings), [each for each in leaves if torch.is_tensor(each)]


def _as_number(value: Any) -> Any:
    """The dispatcher turns an int into a float where the operator declares one, and Python's caller need not."""
    return float(value) if isinstance(value, int | float) else value


def _layout(tensor: torch.Tensor, strides: tuple[int, ...]) -> list[int]:
    return [stride for stride, size in zip(strides, tensor.shape, strict=True) if size > 1]


def _differ_much(tensor: torch.Tensor, noted: _Noted) -> bool:
    """Return whether two arguments are further apart than rounding could bring them, even in 16 bits."""
    if not has_plain_storage(tensor):
        return False
    distance = error_norms(to_dense_cpu(tensor), to_dense_cpu(noted.values))
    return not math.isfinite(distance.relative) or distance.relative > 0.1


def _have_same_bytes(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and torch.equal(a.reshape(-1).view(torch.uint8), b.reshape(-1).view(torch.uint8))
