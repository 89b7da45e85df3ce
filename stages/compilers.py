"""Turn a variant into something that compiles."""

import pkgutil
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from compilewatch.contract.variants import Variant
from compilewatch.stages.internals import inductor
from compilewatch.stages.models import Program

Function = Callable[..., Any]


@dataclass
class Compiler:
    variant: Variant
    folder: Path  # where an ahead-of-time package is kept between stages
    backend: str | Function | None = None  # in place of the variant's backend, mode and options
    own_clocks: Counter[str] = field(default_factory=Counter)

    def compile(self, function: Function, *, fullgraph: bool = False) -> Function:
        variant = self.variant
        settings: dict[str, Any] = {"backend": self.backend or variant.backend}
        if settings["backend"] == "inductor":
            settings["options"] = inductor.options_of(variant.mode, variant.options) or None
        elif self.backend is None:
            settings |= {"mode": variant.mode, "options": variant.options or None}
            if ":" in variant.backend:
                settings["backend"] = pkgutil.resolve_name(variant.backend)
        return torch.compile(function, dynamic=variant.dynamic, fullgraph=fullgraph, **settings)

    def forward(self, program: Program) -> Function:
        if self.backend == "export":
            return _export(program).module()
        if self.variant.ahead_of_time and self.backend is None:
            return self._ahead_of_time(program)
        return self.compile(program.model, fullgraph=self.variant.fullgraph)

    def clocks(self) -> dict[str, float]:
        return dict(self.own_clocks or inductor.clocks())

    def _ahead_of_time(self, program: Program) -> Function:
        """torch's timers do not cover export and packaging, so those are timed here."""
        package = self.folder / "model.pt2"
        before, start = inductor.clocks(), time.perf_counter()
        exported = start
        if not package.exists():
            graph = _export(program)
            exported = time.perf_counter()
            inductor.package(graph, package, inductor.options_of(self.variant.mode, self.variant.options))
        loaded = inductor.load_package(package)
        inside = inductor.clocks() - before
        rest = time.perf_counter() - exported - inside["inductor_s"] - inside["native_s"]
        self.own_clocks = before + inside
        self.own_clocks.update({"dynamo_s": exported - start, "aot_autograd_s": rest})
        return loaded


class _AsModule(torch.nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def _export(program: Program) -> torch.export.ExportedProgram:
    module = program.model if isinstance(program.model, torch.nn.Module) else _AsModule(program.model)
    with torch.no_grad():
        return torch.export.export(module, *program.inputs)
