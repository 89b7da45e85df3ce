"""Evaluate one program with one exporter, in this process."""

import contextlib
import tempfile
from pathlib import Path

import torch

from compilewatch.contract.exporters import ExportResult
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.devices import Device
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.seeds import seed_all
from compilewatch.stages.exporters import onnx_format
from compilewatch.stages.exporters.comparison import ExportComparison, ProgramBuilder
from compilewatch.stages.exporters.formats import Export, is_onnx


def evaluate(build: ProgramBuilder, device: Device, export: Export) -> tuple[Outcome, BaseException | None]:
    """Export the program, run it and compare it with eager. Return the outcome, and the exception behind a failure."""
    try:
        if is_onnx(export.exporter) and (package := onnx_format.missing_package(export.converter is not None)):
            raise Aborted("skipped", f"{package} is not installed. It comes with compilewatch[onnx].")
        with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
            with phase("building the model and its inputs", "eager_error"):
                program = build(device)
            if export.dynamic and len(program.input_sets) == 1:
                raise Aborted("skipped", "there is no second input set to try dynamic shapes with")
            set_numbers = program.sets_to_check(export.dynamic)
            try:
                reference = ExportComparison(build, device, set_numbers, is_onnx(export.exporter))
            except Aborted as failure:
                if program.has_guessed_set and failure.status == "eager_error":
                    raise Aborted("skipped", f"give it other_inputs(): one more row fails {failure}") from None
                raise

            function, results = export.run(program, Path(folder)), []
            is_jit = export.exporter == "compile"  # torch.compile does its work in the first call
            for call, number in enumerate(set_numbers, 1):
                seed_all(call)  # the same seed as for eager's call
                step = export.step("export") if is_jit and call == 1 else export.step("run", number)
                with step, contextlib.nullcontext() if is_jit else torch.compiler.set_stance("force_eager"):
                    results.append(reference.record_call(function, program.input_sets[number - 1]))
            return reference.compare(results), None
    except Aborted as failure:
        result = ExportResult(error_step=export.current_step, input_set=export.input_set)
        return Outcome(status=failure.status, detail=str(failure), export=result), failure.__cause__
