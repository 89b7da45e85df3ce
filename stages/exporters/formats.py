"""Each exporter, from a module to something that can be called. Their names are in the contract."""

from pathlib import Path
from typing import Any

import torch

from compilewatch.contract.exporters import Exporter
from compilewatch.stages.compilers import Function
from compilewatch.stages.exporters import onnx_format, tracing
from compilewatch.stages.exporters.steps import Steps
from compilewatch.stages.exporters.subject import Subject
from compilewatch.stages.internals import inductor


def through(
    exporter: Exporter, subject: Subject, dynamic: bool, converter: Function | None, folder: Path, steps: Steps
) -> Function:
    if exporter == "compile":
        torch.compiler.reset()  # or, in a notebook, earlier cells count towards the limit on recompiles
        return torch.compile(subject.module, fullgraph=True, dynamic=dynamic)  # whole, as an export would be
    with steps("export"):
        shapes = subject.dynamic_shapes() if dynamic else None
        program = _front_end(exporter, subject, shapes)
    if exporter.startswith("custom-"):
        with steps("convert"):
            converted = (converter or onnx_format.with_torch_onnx)(program, *subject.example(), shapes)
            path = onnx_format.save(converted, folder)
        with steps("load"):
            return onnx_format.Session(path)
    if isinstance(program, torch.fx.GraphModule):
        return program
    if exporter == "aot-inductor":
        with steps("convert"):
            inductor.package(program, folder / "model.pt2", {})
        with steps("load"):
            return inductor.load_package(folder / "model.pt2")
    with steps("load"):
        return program.module()


def _front_end(
    exporter: Exporter, subject: Subject, shapes: Any
) -> torch.export.ExportedProgram | torch.fx.GraphModule:
    words = exporter.split("-")
    if "tracing" in words:
        return tracing.trace(subject.module)
    program = torch.export.export(subject.module, *subject.example(), dynamic_shapes=shapes, strict="strict" in words)
    return program.run_decompositions({}) if "dec" in words else program
