"""Apply a variant's settings to torch.compile or AOTInductor."""

import contextlib
import fnmatch
import pkgutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from compilewatch.engine.internals.dynamo import enable_compiled_autograd
from compilewatch.engine.internals.inductor import enable_freezing, load_package, save_package
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.tensors import Function, Inputs
from compilewatch.engine.variant import Variant


@dataclass
class Compiler:
    """Compiles functions and models with one variant's settings."""

    variant: Variant
    folder: Path  # where an AOTInductor package is kept between stages
    mark_step: Callable[[], None]  # see `Device.mark_step`
    reset: Callable[[], None] = torch.compiler.reset  # called before a model is compiled again
    more_keywords: dict[str, Any] = field(default_factory=dict)  # for torch.compile
    # torch's own timers do not cover these two parts of an ahead-of-time compile.
    export_seconds: float = 0
    package_seconds: float = 0

    def compile(self, function: Function, *, fullgraph: bool = False) -> Function:
        self._freeze_if_asked()
        keywords = replace(self.variant, fullgraph=fullgraph).compile_keywords()
        if self.variant.backend_module:
            keywords["backend"] = pkgutil.resolve_name(self.variant.backend)
        return torch.compile(function, **keywords, **self.more_keywords)

    def compile_model(self, model: Function, inputs: Inputs) -> Function:
        if self.variant.backend == "export":  # it stops after torch.export
            return _export(model, inputs).module()
        if self.variant.ahead_of_time:
            return self._compile_ahead_of_time(model, inputs)
        return self.compile(model, fullgraph=self.variant.fullgraph)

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

    def _freeze_if_asked(self) -> None:
        if self.variant.options.get("freezing"):
            enable_freezing()

    def _compile_ahead_of_time(self, model: Function, inputs: Inputs) -> Function:
        package = self.folder / "model.pt2"
        start = exported = time.perf_counter()
        if not package.exists():
            program = _export(model, inputs)
            exported = time.perf_counter()
            self._freeze_if_asked()
            save_package(program, package, self.variant.inductor_options())
        loaded = load_package(package)
        self.export_seconds, self.package_seconds = exported - start, time.perf_counter() - exported
        return loaded


class _FunctionAsModule(torch.nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def _export(model: Function, inputs: Inputs) -> torch.export.ExportedProgram:
    module = model if isinstance(model, torch.nn.Module) else _FunctionAsModule(model)
    with torch.no_grad():
        return torch.export.export(module, *inputs)
