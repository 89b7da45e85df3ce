"""Load a kernel file. docs/kernels.md describes what such a file defines."""

import importlib
import importlib.util
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter

from compilewatch.contract.case import Case
from compilewatch.contract.microbench import KernelBackend, KernelCase
from compilewatch.contract.workloads import WORKLOADS
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.devices import Device
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.user_code import as_args, run_file
from compilewatch.engine.tensors import Function
from compilewatch.engine.variant import Variant
from compilewatch.stages.sources import skip_reason


class LoadedKernel:
    """A kernel file, with the backend, shape, dtype and input pattern that one case selects."""

    def __init__(self, case: Case, device: Device) -> None:
        self.case, self.device = case, device
        self._selected = KernelCase.model_validate(case.parameters)
        options, target = case.source.options, case.source.target
        self.backend = KernelBackend.model_validate(options["backend"])
        self.row_inputs = TypeAdapter(list[int]).validate_python(options["row_inputs"])
        self.is_compiled = bool(options["compiled"])
        self.backward = WORKLOADS[case.mode].trains
        # Replaying a CUDA graph copies the inputs, which would about double the time of a memory-bound kernel.
        self._variant = Variant(**case.compiler.model_dump()).without_implied_cuda_graphs()
        self.uses_cuda_graphs = device.uses_cuda_graphs(self._variant)
        if reason := skip_reason(case.compiler, device):
            raise Aborted("skipped", reason)
        if (package := self.backend.needs) and not importlib.util.find_spec(package.partition(".")[0]):
            raise Aborted("skipped", f"{self._selected.backend} needs {package}, which is not installed")
        is_users = Path(target).is_absolute()
        self._file = run_file(Path(target)) if is_users else importlib.import_module(f"{__package__}.kernels.{target}")
        self.eager: Function = self._file.eager

    def implementation(self, folder: Path) -> Function:
        """Return the selected backend: a function of the file, or `eager` compiled."""
        if not self.is_compiled:
            return getattr(self._file, self._selected.backend)  # type: ignore[no-any-return]
        compiler = Compiler(self._variant, folder, self.device.mark_step)
        compiled = compiler.compile(self.eager, fullgraph=self.case.compiler.fullgraph)

        def as_new_step(*inputs: Any) -> Any:
            compiler.mark_step()
            return compiled(*inputs)

        return as_new_step if self.uses_cuda_graphs else compiled

    def inputs(self, seed: int = 0) -> tuple[Any, ...]:
        """Return new input tensors. The same seed gives the same values."""
        seed_all(seed)
        shape, dtype = tuple(self._selected.shape), getattr(torch, self.case.dtype)
        with torch.device(self.device.torch_device):
            return as_args(self._file.inputs(shape, dtype, self._selected.pattern))

    def count_work(self, function_name: str, inputs: tuple[Any, ...]) -> int | None:
        """Call the file's `ideal_bytes` or `ideal_flops`. Return None if it does not define that function."""
        count = getattr(self._file, function_name, None)
        return count and int(count(*inputs, backward=True) if self.backward else count(*inputs))
