"""Turn a program into a callable with each exporter. The exporters' names are in contract/exporters.py."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from compilewatch.contract.exporters import Exporter, ExportStep
from compilewatch.engine.internals import inductor
from compilewatch.engine.process.phases import phase
from compilewatch.engine.tensors import Function
from compilewatch.stages.exporters import onnx_format, tracing
from compilewatch.stages.exporters.program import ExportProgram

NATIVE_EXPORTERS = ("aot-inductor", "compile")  # these generate code for the device
STEP_DESCRIPTIONS = {"export": "exporting", "convert": "converting", "load": "loading", "run": "running input set"}


def is_onnx(exporter: Exporter) -> bool:
    return exporter.startswith("custom-")


@dataclass
class Export:
    """One attempt to export. It remembers the step that is running, which after a failure is the step that failed."""

    exporter: Exporter
    dynamic: bool
    converter: Function | None = None  # replaces torch.onnx
    current_step: ExportStep | None = None
    input_set: int | None = None

    @contextmanager
    def step(self, step: ExportStep, input_set: int | None = None) -> Iterator[None]:
        """Attribute any failure in this context to the step, even a crash."""
        self.current_step, self.input_set = step, input_set
        with phase(f"{STEP_DESCRIPTIONS[step]} {input_set or ''}".strip(), "error", tag=step):
            yield
        self.current_step = self.input_set = None

    def run(self, program: ExportProgram, folder: Path) -> Function:
        """Export, convert and load the program, and return the result as a function. Files are written to `folder`."""
        if self.exporter == "compile":
            torch.compiler.reset()  # otherwise, in a notebook, earlier cases count towards the limit on recompiles
            return torch.compile(program.module, fullgraph=True, dynamic=self.dynamic)  # one graph, as in an export
        with self.step("export"):
            shapes = program.dynamic_shapes() if self.dynamic else None
            graph = self._capture(program, shapes)
        if is_onnx(self.exporter):
            with self.step("convert"):
                convert = self.converter or onnx_format.convert_with_torch_onnx
                path = onnx_format.save(convert(graph, *program.example_inputs(), shapes), folder)
            with self.step("load"):
                return onnx_format.OnnxSession(path)
        if isinstance(graph, torch.fx.GraphModule):
            return graph
        if self.exporter == "aot-inductor":
            with self.step("convert"):
                inductor.save_package(graph, folder / "model.pt2", {})
            with self.step("load"):
                return inductor.load_package(folder / "model.pt2")
        with self.step("load"):
            return graph.module()

    def _capture(self, program: ExportProgram, shapes: Any) -> torch.export.ExportedProgram | torch.fx.GraphModule:
        """Capture with FX tracing or torch.export. In an exporter's name, "dec" means that decompositions are run."""
        words = self.exporter.split("-")
        if "tracing" in words:
            return tracing.trace(program.module)
        args, kwargs = program.example_inputs()
        graph = torch.export.export(program.module, args, kwargs, dynamic_shapes=shapes, strict="strict" in words)
        return graph.run_decompositions({}) if "dec" in words else graph
