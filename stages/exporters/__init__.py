"""The exporters stage: export one program with one exporter, run the result, and compare it with eager."""

import contextlib
import importlib
import pkgutil
import traceback
from functools import partial

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.exporters import ExporterCase, ExportResult
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals.export import cached_operator_tables
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.stages.exporters import formats, onnx_format
from compilewatch.stages.exporters.cases import discover
from compilewatch.stages.exporters.evaluation import evaluate
from compilewatch.stages.exporters.program import program_from_class, program_from_model
from compilewatch.stages.isolation.protocol import CaseCoroutine


def prepare(job: Job) -> None:
    """Export a small program before forking, because a process's first export pays for imports and tables."""
    converts = any(map(formats.is_onnx, job.config.exporters.names)) and not onnx_format.missing_package(False)
    with contextlib.suppress(Exception):  # a case that needs what is broken reports the error itself
        if converts:
            importlib.import_module("onnxruntime")
            importlib.import_module("onnxscript")
        if get_device(job.device).is_accelerator:  # Dynamo initializes any GPU that it sees, which prevents forking
            return
        torch.set_num_threads(1)
        sample = program_from_class(discover()["ControlFlowCond"], get_device("cpu"))
        example, shapes = sample.example_inputs(), sample.dynamic_shapes()
        with torch.no_grad(), cached_operator_tables():
            for strict in (True, False):
                exported = torch.export.export(sample.module, *example, dynamic_shapes=shapes, strict=strict)
                exported.run_decompositions({}).module()
            if converts:
                onnx_format.convert_with_torch_onnx(exported, *example, None)
        torch.compiler.reset()


def run_case(case: Case, job: Job) -> CaseCoroutine:
    """Evaluate the case. If its process dies, record the step in which it did."""
    result = yield ProcessSpec(partial(_evaluate, case, job), case.timeout)
    if result.outcome.export or result.phase_tag not in formats.STEP_DESCRIPTIONS:
        return result.outcome
    return result.outcome.model_copy(update={"export": ExportResult(error_step=result.phase_tag)})


def _evaluate(case: Case, job: Job) -> Outcome:
    selected, converter_name = ExporterCase.model_validate(case.parameters), job.config.exporters.converter
    is_built_in = case.source.kind == "exporter_case"
    # For a built-in program only native code depends on the device, and starting a GPU costs more than the export.
    device = get_device("cpu" if is_built_in and selected.exporter not in formats.NATIVE_EXPORTERS else job.device)
    build = partial(program_from_model, case)
    if is_built_in:
        build = partial(program_from_class, discover()[case.source.target])
    converter = (lambda *arguments: pkgutil.resolve_name(converter_name)(*arguments)) if converter_name else None
    with cached_operator_tables() if is_built_in and not converter else contextlib.nullcontext():
        outcome, error = evaluate(build, device, formats.Export(selected.exporter, selected.dynamic, converter))
    if error:
        traceback.print_exception(error)
    return outcome
