"""Apply a variant's settings to torch.compile or AOTInductor."""

import contextlib
import fnmatch
import pkgutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.variants import Variant
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import toolchain
from compilewatch.engine.internals.dynamo import enable_compiled_autograd
from compilewatch.engine.internals.inductor import inductor_options, load_package, save_package
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.ranks import own_rank
from compilewatch.engine.subjects.instance import ModelInstance
from compilewatch.engine.tensors import Function
from compilewatch.stages.isolation.protocol import case_folder


@dataclass
class Compiler:
    """Compiles functions and models with one variant's settings."""

    variant: Variant
    folder: Path  # where an AOTInductor package is kept between stages
    mark_step: Callable[[], None]  # see `Device.mark_step`
    backend: str | Function | None = None  # replaces the variant's backend; "export" stops after torch.export
    # torch's own timers do not cover these two parts of an ahead-of-time compile.
    export_seconds: float = 0
    package_seconds: float = 0

    @property
    def may_use_cuda_graphs(self) -> bool:
        return bool(self.variant.options.get("triton.cudagraphs", self.variant.mode))

    def compile(self, function: Function, *, fullgraph: bool = False) -> Function:
        variant = self.variant
        settings: dict[str, Any] = {"backend": self.backend or variant.backend}
        if settings["backend"] == "inductor":
            settings["options"] = inductor_options(variant.mode, variant.options) or None
        elif self.backend is None:
            settings |= {"mode": variant.mode, "options": variant.options or None}
            if ":" in variant.backend:
                settings["backend"] = pkgutil.resolve_name(variant.backend)
        return torch.compile(function, dynamic=variant.dynamic, fullgraph=fullgraph, **settings)

    def compile_model(self, instance: ModelInstance) -> Function:
        if self.backend == "export":
            return _export(instance).module()
        if self.variant.ahead_of_time and self.backend is None:
            return self._compile_ahead_of_time(instance)
        return self.compile(instance.model, fullgraph=self.variant.fullgraph)

    def disable_in(self, model: torch.nn.Module) -> None:
        """Leave the submodules to eager that the variant names."""
        modules = dict(model.named_modules())
        for pattern in self.variant.uncompiled:
            if not (names := fnmatch.filter(modules, pattern)):
                raise Aborted("skipped", f"no submodule's name matches {pattern!r}, in the variant's `uncompiled`")
            for name in names:
                modules[name].forward = torch.compiler.disable(modules[name].forward)

    def backward_context(self) -> contextlib.AbstractContextManager[None]:
        """Return the context for a backward pass, which enables compiled autograd if the variant asks for it."""
        return enable_compiled_autograd(self.compile) if self.variant.compiled_autograd else contextlib.nullcontext()

    def _compile_ahead_of_time(self, instance: ModelInstance) -> Function:
        package = self.folder / "model.pt2"
        start = exported = time.perf_counter()
        if not package.exists():
            program = _export(instance)
            exported = time.perf_counter()
            save_package(program, package, inductor_options(self.variant.mode, self.variant.options))
        loaded = load_package(package)
        self.export_seconds, self.package_seconds = exported - start, time.perf_counter() - exported
        return loaded


def compiler_for(case: Case, job: Job, backend: str | Function | None = None) -> Compiler:
    """Return the compiler for a case's variant on the job's device. Each rank has a folder of its own."""
    folder = case_folder(case.id, job)
    if rank := own_rank():
        (folder := folder / f"rank-{rank}").mkdir(parents=True, exist_ok=True)
    return Compiler(case.compiler, folder, get_device(job.device).mark_step, backend)


def prepare_timed_compile(job: Job) -> None:
    """Pay this process's one-time costs of compiling, so that they are not in the model's compile time."""
    if (device := get_device(job.device)).is_accelerator:  # on a CPU, the parent did it before the fork
        with phase("warming up the compiler", "inconclusive"):
            toolchain.warm_up_after_fork(device.torch_device, job.toolchain / "inductor")


class _FunctionAsModule(torch.nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def _export(instance: ModelInstance) -> torch.export.ExportedProgram:
    module = instance.model if isinstance(instance.model, torch.nn.Module) else _FunctionAsModule(instance.model)
    with torch.no_grad():
        return torch.export.export(module, *instance.inputs)
