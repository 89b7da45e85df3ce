"""Check a kernel's backend by the same rule as a model, and also against float64 where eager is wrong too."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import torch

from compilewatch.contract.measurements import Outcome
from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.error_norms import error_norms
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.checking.tensor_comparison import MAX_FLOAT64_DISTANCE
from compilewatch.engine.checking.verdict import Kind, Verdict
from compilewatch.engine.process import threads
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.subjects.subject import Call, Subject
from compilewatch.engine.tensors import Function, State, map_tensors, named_leaves, tensors_in
from compilewatch.stages.microbench import row_sampling
from compilewatch.stages.microbench.kernel import LoadedKernel
from compilewatch.stages.microbench.step import KernelStep
from compilewatch.stages.shared.outcomes import to_outcome

_SEEDS = (0, 1)  # one call each, so that a stale result shows
_FLOAT64_NOISE = torch.finfo(torch.float64).eps ** 0.75  # a float64 result this small is zero but for rounding


def check_kernel(kernel: LoadedKernel, function: Function) -> Outcome:
    """Return the verdict on `function` as an implementation of the kernel."""
    with threads.fair_share():
        with phase("building the inputs", "eager_error"):
            calls = _KernelCalls(kernel)
        backend = partial(calls.backend, function)
        subject = Subject(calls.eager, calls.float64, backend, kernel.device, compiled_name=kernel.case.variant)
        verdict = AccuracyChecker(subject).check()
        if verdict.status in ("pass", "inconclusive"):
            verdict = _check_against_float64(calls.backend_results, calls.float64_results) or verdict
    warnings = []
    if calls.backend_results and not calls.float64_results:  # integer results need no reference
        warnings.append("the kernel does not run in float64, so it was compared with eager alone")
    if rows := calls.sampler:
        warnings.append(f"{rows.block_rows} of {rows.total_rows} rows were compared in full, the rest by their norms")
    return to_outcome(verdict.with_warnings(warnings))


class _KernelCalls:
    """The eager, backend and float64 call sequences of a kernel. Every call gets new input tensors."""

    def __init__(self, kernel: LoadedKernel) -> None:
        self._kernel = kernel
        first = kernel.inputs()[kernel.row_inputs[0]] if kernel.row_inputs else torch.empty(0)
        self.sampler = row_sampling.RowSampler(kernel, first) if first.numel() > row_sampling.MAX_ELEMENTS else None
        self._eager_dtypes: list[torch.dtype] = []
        # The floating-point outputs and gradients of the first call.
        self.backend_results: dict[str, torch.Tensor] = {}
        self.float64_results: dict[str, torch.Tensor] = {}

    def eager(self) -> Iterator[Call]:
        def record_dtypes(outputs: Any) -> Any:
            self._eager_dtypes = [tensor.dtype for tensor in tensors_in(outputs)]
            return outputs

        return (self._call(self._kernel.eager, seed, record_dtypes, None) for seed in _SEEDS)

    def backend(self, function: Function) -> Iterator[Call]:
        for seed in _SEEDS:
            yield self._call(function, seed, self._to_eager_dtypes, None if seed else self.backend_results)

    def float64(self) -> Iterator[Call]:
        return map(self._float64_call, _SEEDS)

    def _call(self, function: Function, seed: int, convert: Function, results: dict[str, torch.Tensor] | None) -> Call:
        step = KernelStep(function, self._kernel.inputs(seed), self._kernel.backward)

        def run() -> Any:
            outputs = convert(step.run_and_keep_gradients())
            outputs = self.sampler.summarize(outputs) if self.sampler else outputs
            _store_results(results, outputs, self._summarize(step.gradients, ".grad"))
            return outputs

        def state() -> State:
            inputs = {} if self._kernel.backend.overwrites_inputs else dict(enumerate(step.inputs))
            return {"input": self._summarize(inputs), "gradient": self._summarize(step.gradients, ".grad")}

        return Call(run, state, self._kernel.uses_cuda_graphs)

    def _float64_call(self, seed: int) -> Call:
        kernel, state = self._kernel, State()

        def run() -> Any:
            if self.sampler:
                outputs, gradients = self.sampler.run_in_float64(seed)
                state["gradient"] = _by_name(gradients, ".grad")
            else:
                step = KernelStep(kernel.eager, row_sampling.to_float64(kernel.inputs(seed)), kernel.backward)
                outputs = step.run_and_keep_gradients()
                state.update(input=_by_name(dict(enumerate(step.inputs))), gradient=_by_name(step.gradients, ".grad"))
            _store_results(None if seed else self.float64_results, outputs, state["gradient"])
            return outputs

        return Call(run, lambda: state)

    def _summarize(self, values: Mapping[int, Any], suffix: str = "") -> dict[str, Any]:
        """Name the inputs or their gradients. Those that are too large are replaced by their summaries."""
        if sampler := self.sampler:
            values = {**values, **{i: sampler.summarize(values[i]) for i in self._kernel.row_inputs if i in values}}
        return _by_name(values, suffix)

    def _to_eager_dtypes(self, outputs: Any) -> Any:
        """If the backend declares its own output dtype, check that it returns that, and convert to eager's dtypes."""
        if not (declared := self._kernel.backend.returns):
            return outputs
        eager_dtypes = iter(self._eager_dtypes)

        def convert(output: torch.Tensor) -> torch.Tensor:
            if output.dtype != getattr(torch, declared):
                raise Aborted("mismatch", f"the output is {output.dtype}, and the backend declares {declared}")
            return output.detach().to(next(eager_dtypes, output.dtype))

        return map_tensors(convert, outputs)


def _by_name(values: Mapping[int, Any], suffix: str = "") -> dict[str, Any]:
    return dict(leaf for index, value in values.items() for leaf in named_leaves(value, f"args[{index}]{suffix}"))


def _store_results(results: dict[str, torch.Tensor] | None, outputs: Any, gradients: dict[str, Any]) -> None:
    for name, value in [*named_leaves(outputs, "output"), *gradients.items()]:
        if results is not None and isinstance(value, torch.Tensor) and value.is_floating_point():
            results[name] = to_dense_cpu(value).clone()


def _check_against_float64(results: dict[str, torch.Tensor], float64: dict[str, torch.Tensor]) -> Verdict | None:
    """Return a mismatch if a result is far from float64. The rule for models excuses what eager gets wrong too."""
    kind: Kind
    for name, result in results.items():
        if name not in float64 or float64[name].shape != result.shape:
            continue
        error = error_norms(result, float64[name])
        if not error.all_finite and bool((float64[name].to(result.dtype).isfinite() & ~result.isfinite()).any()):
            kind, detail = "nonfinite", f"{name} is NaN or infinite where float64 is not"
        elif error.relative > MAX_FLOAT64_DISTANCE and error.reference_rms > _FLOAT64_NOISE:
            kind = "values" if name.startswith("output") else "gradient"
            detail = f"{name} is off by {error.relative:.2g} from float64"
        else:
            continue
        return Verdict(
            "mismatch", f"call 1: {detail}", kind, call=1, tensor=name, error=error.relative, reference="float64"
        )
    return None
