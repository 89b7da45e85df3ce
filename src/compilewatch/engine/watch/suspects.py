"""Compare a real call's values with eager's one at a time, and keep only those that the accuracy rule must judge."""

import math
from collections.abc import Callable
from typing import Any

import torch

from compilewatch.engine.checking.results import judge_results
from compilewatch.engine.checking.sketch import sketch_tensor
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.checking.tensor_comparison import TensorComparison, without_fill
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals import replay
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.process.phases import is_out_of_memory
from compilewatch.engine.replay.refusal import CannotCheck, TooLarge
from compilewatch.engine.tensors import State, name_of_change

ABSENT = object()  # stands for a value that only the other side has
Receiver = Callable[[str, Any], None]  # takes a path and its value
_ELEMENTS_IN_FULL = 1 << 21  # further suspects are kept as sketches
_LARGEST_GRADIENT = "the largest gradient"


class SuspectValues:
    """Give `compare` each pair of values, and then call `judge`."""

    def __init__(self) -> None:
        self._eager: State = {}
        self._compiled: State = {}
        self._forms: dict[str, tuple[str, str, Callable[[Any], Any]]] = {}  # by path: role, name, and how it is kept
        self._context: State = {}  # values that agree, and that the rule uses as a scale for others
        self._elements = 0
        self._device = torch.device("cpu")
        self.worst = 0.0  # the largest relative distance among the suspects

    @property
    def paths(self) -> list[str]:
        return list(self._forms)

    def compare(self, role: str, path: str, eager: Any, compiled: Any, before: Any = None) -> None:
        """`before` is the tensor's value before the call, if the call has changed it in place."""
        if not (torch.is_tensor(eager) and torch.is_tensor(compiled)):
            if torch.is_tensor(eager) or torch.is_tensor(compiled) or not are_equal(eager, compiled):
                self._keep(role, path, path, eager, compiled, math.inf)
            return
        eager, compiled = replay.when_ready(eager).detach(), replay.when_ready(compiled).detach()
        if getattr(eager, "placements", None) != getattr(compiled, "placements", None):
            raise CannotCheck("eager spreads a result over the ranks in another way")
        self._device = eager.device if eager.is_cuda else self._device
        if role == "gradient" or path.endswith("running_var"):
            self._note_scale(role, path, eager)
        if are_equal(eager, compiled):
            return
        # A compiled optimizer moves its step count to the GPU, so only an output's device counts.
        differs_in_device = role == "output" and eager.device.type != compiled.device.type
        if (
            eager.dtype != compiled.dtype
            or differs_in_device
            or (not eager.is_nested and eager.shape != compiled.shape)
        ):
            self._keep(role, path, path, eager, compiled, math.inf)
        else:
            self._compare_values(role, path, to_dense_cpu(eager), to_dense_cpu(compiled), before)

    def forget(self, path: str) -> None:
        role, name, _ = self._forms.pop(path)
        self._eager[role].pop(name, None)
        self._compiled[role].pop(name, None)

    def judge(self, rerun: Callable[[Receiver, bool], None]) -> Verdict:
        """Return a pass or a mismatch. `rerun(receive, float64)` replays the call, and hands over its values."""
        if not self._forms:
            return Verdict("pass")
        lacks: list[BaseException] = []  # why there is no float64 run

        def state(*, float64: bool) -> State:
            found: State = {}

            def receive(path: str, value: Any) -> None:
                if path in self._forms:
                    role, name, form = self._forms[path]
                    kept = found.setdefault(role, {})[name] = form(value)
                    if float64 and torch.is_tensor(kept) and kept.is_floating_point():  # a shared weight's gradient
                        found[role][name] = kept.double()

            try:
                rerun(receive, float64)
            except (CannotCheck, Exception) as failure:
                if not float64:
                    raise
                lacks.append(failure.with_traceback(None))
                raise RuntimeError("it has no float64 form") from None  # the rule then does without
            return self._with_context(found)

        verdict = judge_results(
            self._with_context(self._compiled), self._with_context(self._eager), state, self._device
        )
        if verdict.status == "mismatch" and lacks:
            self._require_certainty(verdict, lacks[0])
        if verdict.doubt == "own_fault":
            raise CannotCheck("rounding could not be ruled out, since a further eager run failed")
        if verdict.status == "inconclusive":
            raise CannotCheck("eager's own results vary too much to judge by")
        return verdict

    def _compare_values(self, role: str, path: str, eager: torch.Tensor, compiled: torch.Tensor, before: Any) -> None:
        name, start = path, None
        if _is_small_update(path, eager, before):
            # A wrong update would be lost beside the weight itself. Its last digits are rounded away on both sides.
            name, start = name_of_change(path), to_dense_cpu(before)
            is_rounding = (compiled - eager).abs_() <= 2 * torch.finfo(eager.dtype).eps * eager.abs()
            eager, compiled = eager - start, torch.where(is_rounding, eager, compiled).sub_(start)
        if eager.shape != compiled.shape:  # the parts of a nested or sharded tensor
            self._keep(role, path, name, eager, compiled, math.inf)
            return
        comparison = TensorComparison(eager, compiled, role)
        if not comparison.fault():
            return
        self._elements += eager.numel()
        shrink = sketch_tensor if self._elements > _ELEMENTS_IN_FULL else torch.clone
        filled = comparison.filled

        def form(value: Any) -> Any:
            if not torch.is_tensor(value):
                return value
            dense = to_dense_cpu(replay.when_ready(value))
            dense = dense - start if start is not None and start.shape == dense.shape else dense
            return shrink(without_fill(dense, filled))

        self._keep(
            role, path, name, shrink(comparison.eager), shrink(comparison.compiled), comparison.errors()[0], form
        )

    def _keep(
        self,
        role: str,
        path: str,
        name: str,
        eager: Any,
        compiled: Any,
        distance: float,
        form: Callable[[Any], Any] = lambda value: value,
    ) -> None:
        self._forms[path], self.worst = (role, name, form), max(self.worst, distance)
        for state, value in ((self._eager, eager), (self._compiled, compiled)):
            state.setdefault(role, {})
            if value is not ABSENT:
                state[role][name] = value

    def _note_scale(self, role: str, path: str, eager: torch.Tensor) -> None:
        """The rule measures a gradient that is only noise by the largest one, and a running mean by its variance."""
        if role != "gradient":
            self._context.setdefault(role, {})[path] = to_dense_cpu(eager).clone()
        elif (
            dense := eager if has_plain_storage(eager) else to_dense_cpu(eager)
        ).numel() and dense.is_floating_point():
            largest = torch.stack(dense.aminmax()).abs().nan_to_num(0, 0).max().cpu()
            scales = self._context.setdefault(role, {})
            name = f"{_LARGEST_GRADIENT} in {largest.dtype}"
            scales[name] = torch.maximum(scales.get(name, largest), largest)

    def _with_context(self, state: State) -> State:
        return {role: self._context.get(role, {}) | state.get(role, {}) for role in self._context | state}

    def _require_certainty(self, verdict: Verdict, lack: BaseException) -> None:
        """Without float64, give up on a difference that only float64 could have explained."""
        if (isinstance(lack, TooLarge) or is_out_of_memory(lack)) and (verdict.error or math.inf) < 0.05:
            raise CannotCheck("there is too little memory to rule out rounding with float64", TooLarge().cure)
        if verdict.kind == "nonfinite":
            compiled = next(values[verdict.tensor] for values in self._compiled.values() if verdict.tensor in values)
            if torch.is_tensor(compiled) and compiled.isfinite().all():
                raise CannotCheck("eager overflows where the compiled code does not, and it has no float64 form")


def are_equal(a: Any, b: Any) -> bool:
    """Return whether two values are exactly the same. For unusual kinds of tensor, the answer is always no."""
    if torch.is_tensor(a) and torch.is_tensor(b):
        is_alike = has_plain_storage(a) and has_plain_storage(b) and (a.dtype, a.device) == (b.dtype, b.device)
        return is_alike and (a.is_set_to(b) or torch.equal(a, b))
    if torch.is_tensor(a) or torch.is_tensor(b):
        return False
    return type(a) is type(b) and bool(a == b or (a != a and b != b))


def _is_small_update(path: str, after: torch.Tensor, before: Any) -> bool:
    if not torch.is_tensor(before) or not after.is_floating_point() or path.endswith(("running_mean", "running_var")):
        return False
    start = to_dense_cpu(before)
    if (start.shape, start.dtype) != (after.shape, after.dtype):
        return False
    return bool(0 < torch.dist(after, start) < torch.linalg.vector_norm(after) / 2)
