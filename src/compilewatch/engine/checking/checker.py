"""Decide whether compiled code agrees with eager.

Evidence is gathered from the cheapest to the most expensive, and only for the tensors that still look wrong.
If a rerun of eager fails, the mismatch gets a warning. If that failure was ours, or memory ran out, an error below 50%
is inconclusive instead. So is an output that passes only because its tolerance is as large as its values.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from compilewatch.contract.names import Status
from compilewatch.engine.checking import jitter
from compilewatch.engine.checking.dependence import results_vary
from compilewatch.engine.checking.error_norms import error_norms
from compilewatch.engine.checking.observer import Execution, Observer
from compilewatch.engine.checking.printed_numbers import differs_beyond_rounding
from compilewatch.engine.checking.sequential_sums import add_sequentially
from compilewatch.engine.checking.sketch import sketch_tensor
from compilewatch.engine.checking.snapshot import ExactMismatch, Snapshot, ValueKey, exact_mismatches
from compilewatch.engine.checking.tensor_comparison import NO_DIGITS_ERROR, TensorComparison, without_fill
from compilewatch.engine.checking.ties import NearTies
from compilewatch.engine.checking.verdict import Doubt, Kind, Verdict
from compilewatch.engine.internals.dispatch import InsteadOfEachOperator, after_each_operator
from compilewatch.engine.process import threads
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.subjects.subject import Subject

USED_EAGER_RNG = "it draws random numbers, so values were checked in a compile with eager's generator"
_MAX_PAIRS_OF_RERUNS = 4  # of each kind: with jitter, and with near ties tipped
_KIND_BY_ROLE: dict[str, Kind] = {"output": "values", "gradient": "gradient"}  # any other role gives a "mutation"


class AccuracyChecker:
    """The accuracy rule. Creating it runs eager, so that the code's own failure is known before anything is compiled.

    If eager or the compiled code raises, so does this, with `Aborted`.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject, self._device = subject, subject.device
        self._eager = Execution("repeated eager", subject.eager)
        self._float64 = Execution("float64", subject.float64, all_threads=False)
        self._observer = Observer(subject.device, seeds=not subject.sets_own_seeds)
        with threads.fair_share():
            self._expected = list(self._observer.run(Execution("eager", subject.first_eager or subject.eager)))
        self._comparisons: dict[ValueKey, TensorComparison] = {}
        self._exact_mismatches: list[ExactMismatch] = []
        self._not_compared: list[ValueKey] = []  # the tensors whose shape varies in eager too
        self._rerun_failures: list[Aborted] = []
        self._under_a_mode: dict[ValueKey, torch.Tensor] = {}  # see `_find_other_branches`
        self.warnings: list[str] = []

    def check(self) -> Verdict:
        """Run the compiled code, and return the verdict."""
        label, with_eager_rng = self._subject.compiled_name, self._subject.with_eager_rng
        with threads.fair_share():
            self._compare(Execution(label, self._subject.compiled, is_compiled=True))
            is_random = self._observer.draws_random_numbers
            if is_random and with_eager_rng and self._suspects() and not self._exact_mismatches:
                self._compare(Execution(label, with_eager_rng, is_compiled=True))
                self.warnings.append(USED_EAGER_RNG)
            for key, tensor in self._rerun(self._float64, list(self._comparisons)):
                self._comparisons[key].add_float64(tensor, is_random=is_random)
            self._drop_exact_mismatches_that_vary_in_eager()
            if self._exact_mismatches:
                first = self._exact_mismatches[0]
                return self._verdict("mismatch", first.key, first.kind, first.detail)
            self._add_eager_reruns()
            return self._decide()

    @property
    def draws_random_numbers(self) -> bool:
        return self._observer.draws_random_numbers

    @property
    def changes_state(self) -> bool:
        """Whether eager's first call changes an input, a buffer or a parameter."""
        before, after = self._observer.initial_values or {}, self._expected[0].values
        tensors = {name: old.value for name, old in before.items() if torch.is_tensor(old.value) and name in after}
        return any(
            not after[name].equals(sketch_tensor(old) if after[name].sketched_shape else old)
            for name, old in tensors.items()
        )

    @property
    def varied_inputs(self) -> set[str]:
        """The names of the input tensors that were not the same in every call."""
        first, *later = (snapshot.values for snapshot in self._expected)
        inputs = {
            name: each.value for name, each in first.items() if each.role == "input" and torch.is_tensor(each.value)
        }
        return {
            name for name, value in inputs.items() for other in later if name in other and not other[name].equals(value)
        }

    def outputs_are_only_noise(self) -> bool:
        """Return whether the exact value of every output of the first call is zero."""
        outputs = [each for key, each in self._comparisons.items() if key.call == 1 and each.role == "output"]
        return bool(outputs) and all(each.is_only_noise() for each in outputs)

    def results_depend_on_inputs(self) -> bool:
        """Return whether outputs or gradients change from call to call by more than rounding. Call `check` first."""
        first_call = {key: each for key, each in self._comparisons.items() if key.call == 1}
        has_float64 = any(each.has_more_exact_float64 for each in first_call.values())
        with threads.fair_share():
            if not has_float64:  # then only jitter can tell how large rounding errors are
                for key, tensor in self._rerun(self._jittered(0), list(first_call)):
                    first_call[key].add_rerun(tensor, jittered=True)
            rounding = {key.name: each.rounding_error() for key, each in first_call.items()}
            return results_vary(self._expected, rounding, self._run_if_possible(self._float64) if has_float64 else [])

    def is_only_noise(self, name: str) -> bool:
        """Return whether the exact value of one of the first call's outputs or gradients is zero."""
        comparison = self._comparisons.get(ValueKey(1, name))
        return comparison is not None and comparison.is_only_noise()

    def _decide(self) -> Verdict:
        suspects = self._suspects()
        if self._observer.draws_random_numbers and suspects and self._differs_like_another_seed(suspects):
            return self._inconclusive(suspects[0], "other_draws", "the compiled code draws other random numbers")
        if wrong := self._stable_suspects():
            return self._with_rerun_failures(self._mismatch(wrong))
        for key, comparison in self._comparisons.items():
            if comparison.is_unstable:
                return self._inconclusive(key, "unstable", f"eager disagrees with itself on {key.name}")
            if comparison.role == "output" and comparison.is_lost_in_noise():
                detail = f"the rounding error of {key.name} is as large as its values"
                return self._inconclusive(key, "noise", detail)
        if self._not_compared:
            key = self._not_compared[0]
            detail = f"{key.name} could not be compared: its shape differs from eager's, and varies in eager too"
            return self._inconclusive(key, "unstable", detail)
        return self._verdict("pass", self._least_accurate(), None, None)

    def _compare(self, compiled: Execution) -> None:
        """Run the compiled code, and start a comparison for each tensor that looks wrong or that history tracks."""
        self._comparisons = {}
        for call, (expected, actual) in enumerate(zip(self._expected, self._observer.run(compiled), strict=True), 1):
            self._exact_mismatches += exact_mismatches(call, expected, actual)
            negligible_gradient = _negligible_gradient_error(expected)
            for name, eager in expected.values.items():
                other = actual.values.get(name)
                if other is None or not _have_same_shape(eager.value, other.value) or other.type != eager.type:
                    continue
                if eager.role == "output" and eager.strides != other.strides and not self.warnings:
                    self.warnings.append(f"{name} has strides {other.strides}, and {eager.strides} in eager")
                # The first call's outputs and gradients are kept even if they pass: history tracks their errors.
                is_tracked = call == 1 and eager.role in _KIND_BY_ROLE and eager.value.numel()
                if is_tracked or not eager.equals(other.value):
                    comparison = TensorComparison(eager.value, other.value, eager.role)
                    comparison.negligible_error = negligible_gradient if eager.role == "gradient" else 0
                    comparison.harmless_error = _harmless_error_of_running_mean(name, expected)
                    if is_tracked or comparison.fault():
                        self._comparisons[ValueKey(call, name)] = comparison

    def _suspects(self) -> list[ValueKey]:
        """Return the tensors whose difference the evidence so far does not explain."""
        return [key for key, comparison in self._comparisons.items() if comparison.fault()]

    def _run_if_possible(self, execution: Execution) -> Iterator[Snapshot]:
        """Yield an execution's snapshots. If it fails, as float64 may, it just gives no more evidence."""
        try:
            yield from self._observer.run(execution)
        except Aborted as failure:
            if execution is not self._float64 or failure.status != "eager_error":  # many models have no float64 form
                self._rerun_failures.append(Aborted(failure.status, str(failure)))  # without the frames' tensors

    def _rerun(self, execution: Execution, keys: list[ValueKey]) -> Iterator[tuple[ValueKey, torch.Tensor]]:
        """Yield these tensors from another execution."""
        if not keys:
            return
        has_mode = isinstance(execution.context, InsteadOfEachOperator)
        for call, snapshot in enumerate(self._run_if_possible(execution), 1):
            for key in (key for key in keys if key.call == call and key.name in snapshot.values):
                comparison, tensor = self._comparisons[key], snapshot.values[key.name].value
                if _have_same_shape(comparison.eager, tensor):
                    tensor = without_fill(tensor, comparison.filled)
                    yield key, self._as_without_a_mode(key, tensor) if has_mode else tensor
            if call == max(keys).call:
                return

    def _as_without_a_mode(self, key: ValueKey, tensor: torch.Tensor) -> torch.Tensor:
        """Return eager's tensor, changed by as much as this one differs from a run under a mode that does nothing."""
        if (origin := self._under_a_mode.get(key)) is None:
            return tensor
        eager = self._comparisons[key].eager
        if not eager.is_floating_point():
            return torch.where(tensor == origin, eager, tensor)
        return eager + (tensor - origin).nan_to_num(0, 0, 0)

    def _jittered(self, number: int) -> Execution:
        context = jitter.jitter_results(number, self._device)
        return replace(self._eager, label="jittered eager", all_threads=False, context=context)

    def _add_repeated_eager(self) -> None:
        repeated, differing = replace(self._eager, context=jitter.fill_uninitialized_memory()), {}
        for key, tensor in self._rerun(repeated, self._suspects()):
            if self._differs_from_eager(key, tensor):
                differing[key] = tensor
            else:
                self._comparisons[key].add_rerun(tensor, jittered=False)
        self._find_other_branches(list(differing))
        for key, tensor in differing.items():
            self._comparisons[key].add_rerun(self._as_without_a_mode(key, tensor), jittered=False)

    def _add_eager_reruns(self) -> None:
        self._add_repeated_eager()
        ties, first = NearTies(), jitter.jitter_results(0, self._device)
        self._add_jittered(replace(self._jittered(0), context=ties.recording(first)))
        if self._stable_suspects() and not self._rerun_failures and jitter.may_truncate(self._device):
            truncated = replace(self._eager, label="truncating eager", context=jitter.truncate_factors(self._device))
            for key, tensor in self._rerun(truncated, self._stable_suspects()):
                self._comparisons[key].add_worst_case([tensor])
        if not self._device.is_accelerator:
            self._add_jittered(replace(self._eager, label="eager with running sums", context=add_sequentially()))
        for pair in range(_MAX_PAIRS_OF_RERUNS):
            if pair == 0 or ties.found_any:
                self._add_tipped_ties(ties, pair)
            for number in (2 * pair, 2 * pair + 1) if pair else (1,):
                self._add_jittered(self._jittered(number))
            if any(self._comparisons[key].is_far_beyond_noise() for key in self._stable_suspects()):
                return

    def _find_other_branches(self, keys: list[ValueKey]) -> None:
        """Find the tensors that change under any dispatch mode, and not from run to run.

        Under a mode, some of torch's operators take the branch that they take when traced. That difference must not
        count as noise, so the reruns that need a mode are measured from a run under one that does nothing.
        """
        steady = [key for key, tensor in self._rerun(self._eager, keys) if not self._differs_from_eager(key, tensor)]
        observed = replace(self._eager, context=after_each_operator(lambda *_: None))
        found = self._rerun(observed, steady)
        self._under_a_mode = {key: tensor for key, tensor in found if self._differs_from_eager(key, tensor)}

    def _differs_from_eager(self, key: ValueKey, tensor: torch.Tensor) -> bool:
        comparison = self._comparisons[key]
        return TensorComparison(comparison.eager, tensor, comparison.role).fault() is not None

    def _stable_suspects(self) -> list[ValueKey]:
        return [key for key in self._suspects() if not self._comparisons[key].is_unstable]

    def _add_jittered(self, jittered: Execution) -> None:
        for key, tensor in self._rerun(jittered, self._stable_suspects()):
            self._comparisons[key].add_rerun(tensor, jittered=True)

    def _add_tipped_ties(self, ties: NearTies, pair: int) -> None:
        """Run eager twice, so that each near tie falls the other way once."""
        suspects, runs = self._stable_suspects(), defaultdict(list)
        for first in (True, False):
            tipped = replace(self._eager, label="eager with near ties tipped", context=ties.tipping(pair, first=first))
            for key, tensor in self._rerun(tipped, suspects):
                runs[key].append(tensor)
            if not ties.found_any:
                return
        for key, tensors in runs.items():
            self._comparisons[key].add_worst_case(tensors)

    def _drop_exact_mismatches_that_vary_in_eager(self) -> None:
        """Excuse a shape or a text that depends on a near tie, a clock or an address, and so varies in eager too."""
        for execution in (self._eager, self._float64, self._jittered(0), self._jittered(1)):
            if all(each.kind in ("dtype", "aliasing") for each in self._exact_mismatches):
                return
            for call, snapshot in enumerate(self._run_if_possible(execution), 1):
                found = exact_mismatches(call, self._expected[call - 1], snapshot)
                varying = {each.key for each in found if each.kind != "dtype"}
                excused = [each for each in self._exact_mismatches if each.key in varying and each.kind != "dtype"]
                if execution is not self._eager:
                    excused = [each for each in excused if not self._is_other_text(each, snapshot)]
                if excused:
                    self.warnings.append(f"{excused[0].key.name} was not compared: it varies in eager too")
                    self._not_compared += [each.key for each in excused if each.kind == "shape"]
                    self._exact_mismatches = [each for each in self._exact_mismatches if each not in excused]

    def _is_other_text(self, mismatch: ExactMismatch, rerun: Snapshot) -> bool:
        call, name = mismatch.key
        eager, varied = (getattr(each.values.get(name), "value", None) for each in (self._expected[call - 1], rerun))
        return differs_beyond_rounding(eager, varied, mismatch.value)

    def _differs_like_another_seed(self, suspects: list[ValueKey]) -> bool:
        """Return whether compiled is, in every tensor that depends on the seed, about as far off as another seed is."""
        other_seed = replace(self._eager, label="reseeded eager", first_seed=1000)
        reseeded = dict(self._rerun(other_seed, list(self._comparisons)))
        for key, comparison in self._comparisons.items():
            if key not in reseeded:
                return False
            compiled, other = comparison.from_eager, error_norms(reseeded[key], comparison.eager)
            if key not in suspects:
                if comparison.role == "output" and other.rms > 100 * compiled.rms:
                    return False
            elif not other.rms / 3 <= compiled.rms <= other.rms * 3 or compiled.bias > 2 * other.bias + other.rms / 4:
                return False
        return True

    def _mismatch(self, wrong: list[ValueKey]) -> Verdict:
        """Report the worst tensor of the first call that went wrong, and prefer an output."""
        first_call = [key for key in wrong if key.call == wrong[0].call]
        outputs = [key for key in first_call if self._comparisons[key].role == "output"]
        outputs = outputs[:1] if self._subject.has_ordered_outputs else outputs
        key = max(outputs or first_call, key=lambda key: self._comparisons[key].errors()[0])
        comparison = self._comparisons[key]
        if comparison.fault() == "nonfinite":
            return self._verdict("mismatch", key, "nonfinite", f"{key.name} differs in where it is NaN or infinite")
        error, eager_error = comparison.errors()
        if comparison.eager.is_floating_point():
            in_eager = "" if eager_error is None else f", and by {eager_error:.2g} in eager"
            detail = f"{key.name} is off by {error:.2g}{in_eager}"
        elif comparison.eager.dim() == 0:
            detail = f"{key.name} is {comparison.compiled.item()}, and {comparison.eager.item()} in eager"
        else:
            detail = f"{key.name} differs in {error:.1%} of its elements"
        return self._verdict("mismatch", key, _KIND_BY_ROLE.get(comparison.role, "mutation"), detail)

    def _with_rerun_failures(self, mismatch: Verdict) -> Verdict:
        """Say so if a rerun that might have explained a mismatch failed. If we caused that, give no verdict."""
        if not self._rerun_failures:
            return mismatch
        ours = [failure for failure in self._rerun_failures if failure.status != "eager_error"]
        reason = str((ours or self._rerun_failures)[0]).partition("\n")[0]
        doubt = f"rounding could not be ruled out: {reason}"
        if ours and (mismatch.error or 0) < NO_DIGITS_ERROR:
            return mismatch.doubted("own_fault", f"{mismatch.detail}, but {doubt}")
        return mismatch.with_warnings([doubt])

    def _least_accurate(self) -> ValueKey | None:
        """Return the first call's tensor with the largest error, among those that are more than rounding noise."""
        errors = {key: comparison.errors() for key, comparison in self._comparisons.items() if key.call == 1}
        meaningful = {key: error for key, (error, eager) in errors.items() if max(error, eager or 0) < NO_DIGITS_ERROR}
        return max(meaningful, key=meaningful.__getitem__, default=None)

    def _inconclusive(self, key: ValueKey, doubt: Doubt, detail: str) -> Verdict:
        return replace(self._verdict("inconclusive", key, None, detail), doubt=doubt)

    def _verdict(self, status: Status, key: ValueKey | None, kind: Kind | None, detail: str | None) -> Verdict:
        comparison = self._comparisons.get(key) if key else None
        error, eager_error = comparison.errors() if comparison else (None, None)
        if detail and key and self._subject.name_call:
            detail = f"{self._subject.name_call(key.call)}: {detail}"
        return Verdict(
            status=status,
            detail=detail,
            kind=kind,
            call=key.call if key else None,
            tensor=key.name if key else None,
            error=error,
            eager_error=eager_error,
            reference=("eager" if eager_error is None else "float64") if comparison else None,
            warnings=tuple(self.warnings),
            compared=frozenset(each.role for each in self._expected[0].values.values() if _has_values(each.value)),
        )


def _has_values(value: Any) -> bool:
    return value.numel() > 0 if isinstance(value, torch.Tensor) else value is not None


def _have_same_shape(a: Any, b: Any) -> bool:
    return isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor) and a.shape == b.shape


def _harmless_error_of_running_mean(name: str, expected: Snapshot) -> float:
    """Return a few roundings of the values that a batch norm averaged. After another norm, their sum is near 0."""
    variance = name.endswith("running_mean") and expected.values.get(name.removesuffix("mean") + "var")
    if not (variance and torch.is_tensor(variance.value) and variance.value.is_floating_point()):
        return 0
    eps = min(torch.finfo(variance.value.dtype).eps, torch.finfo(torch.float32).eps)
    return 4 * eps * float(variance.value.double().nan_to_num(0, 0).median().sqrt())


def _negligible_gradient_error(expected: Snapshot) -> float:
    """Return a few roundings of the largest gradient. A gradient that should cancel to zero keeps about that much."""
    gradients = [each.value for each in expected.values.values() if each.role == "gradient" and _has_values(each.value)]
    errors = (4 * torch.finfo(each.dtype).eps * float(each.abs().nan_to_num(0, 0).max()) for each in gradients)
    return max(errors, default=0)
