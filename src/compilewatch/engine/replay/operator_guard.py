"""Run a replay's operators, and refuse those that would reach beyond the replay's own tensors."""

import types
from typing import Any

import torch

from compilewatch.engine.internals import operators, replay
from compilewatch.engine.internals.dispatch import OperatorHandler
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.replay.foreign_operators import Substitutes
from compilewatch.engine.replay.generators import GeneratorLoan
from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.profiling_hook import unfollowed
from compilewatch.engine.replay.refusal import CannotCheck, NeedsCopies
from compilewatch.engine.replay.tensor_copier import TensorCopier

_SCORE_MATRICES = 4  # eager's FlexAttention holds about this many at once
_COMPARISONS = frozenset(["eq", "ne", "lt", "le", "gt", "ge"])


def run_plainly(name: str, operator: Any, args: Any, kwargs: Any) -> Any:
    return operator(*args, **kwargs)


class OperatorGuard:
    """The handler of one replay's operators. `run` runs those that are allowed."""

    def __init__(
        self,
        tensors: TensorCopier,
        generators: GeneratorLoan,
        memory: MemoryLimit,
        run: OperatorHandler,
        substitutes: Substitutes | None,
        *,
        float64: bool,
    ) -> None:
        self._tensors, self._generators, self._memory = tensors, generators, memory
        self._run, self._substitutes, self._float64 = run, substitutes, float64
        self.has_passed_functions = False  # to a higher-order operator; only Dynamo finds the tensors that those use
        self.is_differentiating = False
        self.operators_error: Exception | None = None  # the last exception that one of torch's operators raised

    def __call__(self, name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        self._generators.before_operator(operator)
        if operators.is_higher_order(operator):
            return self._run_higher_order(name, operator, args, kwargs)
        written = operators.written_tensors(operator, args, kwargs)
        self._require_own([*written, *(each for each in args if _is_programs_weight(each, self._tensors))])
        if self._float64 and not operator.is_view:
            args = [_as_float64(each, written) for each in self._with_eagers_threshold(name, args, written)]
        if operators.is_built_in(operator):
            results = self._run_built_in(name, operator, args, kwargs)
        else:
            results = self._run_foreign(operator, args, kwargs)
        # Each new tensor is converted too, such as one from `torch.zeros` or `.float()`.
        # Autograd insists that a shared weight's gradient has the weight's own dtype.
        is_for_a_weight = name == "_to_copy" and self.is_differentiating and bool(self._tensors.shared)
        if (
            self._float64
            and not written
            and operators.allocates(operator)
            and not name.endswith("_")
            and not is_for_a_weight
        ):
            results = _as_float64(results, [])
        if operators.allocates(operator):
            self._note_new(results)
        return results

    def _with_eagers_threshold(self, name: str, args: Any, written: list[Any]) -> Any:
        """Round a number as eager does to compare an input with it. No rounding error is involved in the answer."""
        dtypes = self._tensors.recorded_dtypes
        for each in written:
            dtypes.pop(replay.storage_id(each), None)
        dtype = dtypes.get(replay.storage_id(args[0])) if name in _COMPARISONS else None
        if dtype and dtype.is_floating_point and type(args[1]) in (int, float):
            return args[0], torch.tensor(args[1], dtype=torch.float64, device="cpu").to(dtype).item(), *args[2:]
        return args

    def _run_built_in(self, name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        try:
            if torch.Tag.nondeterministic_seeded not in operator.tags:
                return self._run(name, operator, args, kwargs)
            with unfollowed():  # a kernel of ours may draw the numbers
                return self._run(name, operator, args, kwargs)
        except Exception as error:
            self.operators_error = error.with_traceback(None)
            raise

    def _run_foreign(self, operator: Any, args: Any, kwargs: Any) -> Any:
        if self._substitutes is None:
            if operators.communicates(operator):
                raise CannotCheck("it communicates with other ranks")
            raise CannotCheck(f"it calls the operator {operators.full_name(operator)}, whose effect cannot be undone")
        with unfollowed():
            if operators.launches_triton_kernel(operator):
                return operator(*args, **kwargs)
            return self._substitutes.run(operator, args, kwargs)

    def _run_higher_order(self, name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        """Run an operator that takes functions or a kernel. What it runs inside cannot be seen."""
        # Only a graph may launch a kernel: its real call has just shown that the kernel changes no shared tensor.
        is_kernel = self._substitutes is not None and operators.launches_triton_kernel(operator)
        if not is_kernel and (not operators.is_built_in(operator) or operators.has_hidden_operators(args)):
            raise CannotCheck(f"it calls the operator {name}, whose effect cannot be undone")
        self.has_passed_functions |= any(type(each) is types.FunctionType for each in args)
        if name.startswith("flex_attention"):
            query, key = args[:2]
            self._memory.reserve(_SCORE_MATRICES * 4 * query.shape[:-1].numel() * key.size(-2), query.device)
        if is_kernel:
            with unfollowed():  # Triton compiles the kernel, and writes it to its cache
                return operator(*args, **kwargs)
        results = operator(*args, **kwargs)
        self._note_new(results)
        return results

    def _require_own(self, tensors: list[Any]) -> None:
        for storage in filter(None, map(replay.storage_id, tensors)):
            if storage in self._tensors.shared_storages:
                raise NeedsCopies
            if storage not in self._tensors.own_storages:
                raise CannotCheck("it changes or trains a tensor that could not be copied")

    def _note_new(self, results: Any) -> None:
        for result in results if isinstance(results, tuple | list) else [results]:
            storage = replay.storage_id(result)
            if storage and storage not in self._tensors.shared_storages:
                self._tensors.own_storages.add(storage)
                if has_plain_storage(result):
                    self._memory.note(result.untyped_storage().nbytes(), result.device)


def _is_programs_weight(value: Any, tensors: TensorCopier) -> bool:
    """Return whether this is a weight that the copying missed. A replay's backward pass would change its gradient."""
    return type(value) is torch.nn.Parameter and value.requires_grad and id(value) not in tensors.leaves


def _as_float64(value: Any, written: list[Any]) -> Any:
    """Convert a tensor, or those in a list. A shared weight is converted only while one operator uses it."""
    if type(value) in (list, tuple):
        return type(value)(_as_float64(each, written) for each in value)
    is_float = type(value) in (torch.Tensor, torch.nn.Parameter) and value.is_floating_point()
    return value.double() if is_float and not any(value is each for each in written) else value
