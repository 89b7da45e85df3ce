"""The first export in a process pays for imports and tables. The parent pays once, for all its children."""

import importlib

import torch

from compilewatch.contract.exporters import Exporter
from compilewatch.stages.exporters import onnx_format, subject
from compilewatch.stages.exporters.cases import discover
from compilewatch.stages.internals.export import tables_built_once


def warm_up(exporters: list[Exporter], device: str) -> None:
    """It computes on one thread and does not touch CUDA, so the process can still be forked."""
    converts = any(name.startswith("custom-") for name in exporters) and not onnx_format.missing_package(False)
    if converts:
        importlib.import_module("onnxruntime")
        importlib.import_module("onnxscript")
    if device != "cpu":  # Dynamo starts CUDA wherever it sees a GPU
        return
    torch.set_num_threads(1)
    sample = subject.of_class(discover()["ControlFlowCond"], "cpu")
    example, shapes = sample.example(), sample.dynamic_shapes()
    with torch.no_grad(), tables_built_once():
        for strict in (True, False):
            program = torch.export.export(sample.module, *example, dynamic_shapes=shapes, strict=strict)
            program.run_decompositions({}).module()
        if converts:
            onnx_format.with_torch_onnx(program, *example, None)
    torch.compiler.reset()
