"""Compare what an exported program returned with eager, by the same rule as a compiled model."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from compilewatch.contract.exporters import ExportResult
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.error_norms import differences
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.devices import Device
from compilewatch.engine.subjects.subject import Call, Subject, results_as_calls
from compilewatch.engine.tensors import Function, Inputs, State, named_inputs, named_leaves
from compilewatch.stages.exporters.onnx_format import as_onnx_tensors
from compilewatch.stages.exporters.program import ExportProgram

ProgramBuilder = Callable[..., ExportProgram]  # takes a device and `float64`, and builds the program afresh


class ExportComparison:
    """Eager's results. Creating it runs eager, so that the program's own failure is not blamed on an exporter."""

    def __init__(self, build: ProgramBuilder, device: Device, set_numbers: list[int], is_onnx: bool) -> None:
        self._build, self._set_numbers, self._is_onnx = partial(build, device), set_numbers, is_onnx
        self._expected: dict[int, State] = {}
        self._mutates_inputs = False
        self._results: list[State] = []
        subject = Subject(
            self._eager_calls,
            partial(self._eager_calls, float64=True),
            lambda: results_as_calls(*(each.copy for each in self._results)),
            device,
            name_call=lambda call: f"input set {set_numbers[call - 1]}",
        )
        self._checker = AccuracyChecker(subject)

    def record_call(self, function: Function, inputs: Inputs) -> State:
        """Call a function, and return copies of its outputs and inputs. No exporter promises eager's aliasing."""
        outputs = function(*inputs[0], **inputs[1])
        if self._is_onnx:
            return {"output": _copy(dict(named_leaves(as_onnx_tensors(outputs), "output"))), "input": {}}
        return {"output": _copy(dict(named_leaves(outputs, "output"))), "input": _copy(named_inputs(inputs))}

    def compare(self, results: list[State]) -> Outcome:
        """Return the verdict on an exported program's results, one for each input set."""
        self._results = results
        verdict = self._checker.check()
        failed_call = verdict.call if verdict.status != "pass" else None
        absolute, relative = _largest_errors([self._expected[number] for number in self._set_numbers], results)
        export = ExportResult(
            error_step=None if verdict.status == "pass" else "compare",
            input_set=failed_call and self._set_numbers[failed_call - 1],
            abs=absolute,
            rel=relative,
            warning="the program changes its inputs, which ONNX cannot express" if self._mutates_inputs else None,
        )
        return Outcome(status=verdict.status, detail=verdict.detail, export=export)

    def _eager_calls(self, float64: bool = False) -> Iterator[Call]:
        program = self._build(float64=float64)
        yield from results_as_calls(*(partial(self._run_eagerly, program, number) for number in self._set_numbers))

    def _run_eagerly(self, program: ExportProgram, number: int) -> State:
        inputs = program.input_sets[number - 1]
        before = _copy(named_inputs(inputs)) if self._is_onnx else {}
        with torch.compiler.set_stance("force_eager"):  # torch.cond calls Dynamo even in eager
            result = self.record_call(program.module, inputs)
        after = named_inputs(inputs)
        self._mutates_inputs |= any(_largest_difference(value, after.get(name)) for name, value in before.items())
        self._expected.setdefault(number, result)
        return result


def _copy(values: dict[str, Any]) -> dict[str, Any]:
    return {name: each.detach().clone() if isinstance(each, torch.Tensor) else each for name, each in values.items()}


def _largest_errors(expected: list[State], actual: list[State]) -> tuple[float | None, float | None]:
    """Return the largest absolute and relative error. Both are None if a tensor is missing or has another shape."""
    absolute = relative = 0.0
    for eager, exported in zip(expected, actual, strict=True):
        exported_values = exported["output"] | exported["input"]
        for name, value in (eager["output"] | eager["input"]).items():
            difference = _largest_difference(value, exported_values.get(name))
            if difference is None:
                return None, None
            if difference:
                size = float(to_dense_cpu(value).double().nan_to_num(0, 0, 0).abs().max())
                absolute, relative = max(absolute, difference), max(relative, difference / size if size else math.inf)
    return absolute, relative


def _largest_difference(eager: Any, other: Any) -> float | None:
    if not isinstance(eager, torch.Tensor):
        return 0
    if not isinstance(other, torch.Tensor):
        return None
    a, b = to_dense_cpu(eager).double(), to_dense_cpu(other).double()
    if a.shape != b.shape:
        return None
    return float(differences(a, b).max()) if a.numel() else 0
