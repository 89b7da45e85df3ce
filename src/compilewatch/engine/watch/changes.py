"""Compile a program in another way than it asks for, as `tune` would have the user do by editing it."""

import contextlib
import pkgutil
import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any
from unittest.mock import patch

import torch
from torch import nn

from compilewatch.contract.program_runs import ProgramChange
from compilewatch.engine.internals import interception
from compilewatch.engine.origins import Origin, is_torchs_or_ours, origin_of_file
from compilewatch.engine.watch.reporter import Reporter

_LEAST_BLOCKS = 3


class Changer:
    """Logs each torch.compile in the user's own code, and applies a change to it. A library's cannot be edited."""

    def __init__(self, reporter: Reporter, change: ProgramChange) -> None:
        self._reporter, self._change, self._compile = reporter, change, torch.compile
        # A model that is compiled block by block has made one call when its first block has.
        self.later_blocks: weakref.WeakSet[nn.Module] = weakref.WeakSet()

    def applied(self) -> contextlib.AbstractContextManager[Any]:
        for name, value in self._change.settings.items():
            module, _, setting = name.rpartition(".")
            setattr(pkgutil.resolve_name(module), setting, value)
        return patch.object(torch, "compile", interception.as_compile_entry_point(self._on_compile))

    def _on_compile(self, model: Any = None, **keywords: Any) -> Any:
        caller = sys._getframe(1)
        while caller.f_back and is_torchs_or_ours(caller.f_code.co_filename) and caller.f_code.co_name == "compile":
            caller = caller.f_back  # `Module.compile`
        if origin_of_file(caller.f_code.co_filename) is not Origin.USER:
            return self._compile(model, **keywords)
        site = _site(caller)
        return (
            self._changed(site, keywords, model)
            if model is not None
            else lambda later: self._changed(site, keywords, later)
        )

    def _changed(self, site: dict[str, Any], keywords: dict[str, Any], model: Any) -> Any:
        module = model if isinstance(model, nn.Module) else interception.module_of(model)
        containers = dict(_repeated_blocks(module, "")) if module else {}
        has_convolutions = bool(module and any(isinstance(each, nn.Conv2d) for each in module.modules()))
        given = {key: value if isinstance(value, str | bool | None) else "" for key, value in keywords.items()}
        facts = {"keywords": given, "blocks": list(containers), "has_convolutions": has_convolutions}
        self._reporter.log.write("site", None, **site, **facts)
        keywords = keywords | self._change.keywords
        if self._change.channels_last and module and has_convolutions:
            module.to(memory_format=torch.channels_last)
        if not (self._change.by_block and containers):
            return self._compile(model, **keywords)
        blocks = [block for container in containers.values() for block in container.children()]
        self.later_blocks.update(blocks[1:])
        for block in blocks:
            interception.compile_in_place(block, self._compile, keywords)
        return model


def _site(frame: FrameType) -> dict[str, Any]:
    line, _, column, _ = list(frame.f_code.co_positions())[frame.f_lasti // 2]
    return {"file": frame.f_code.co_filename, "line": line, "column": column}


def _repeated_blocks(module: nn.Module, path: str) -> Iterator[tuple[str, nn.Module]]:
    """Yield the outermost lists whose items are all of one class, and have layers of their own."""
    children = list(module.children())
    is_list = isinstance(module, nn.ModuleList | nn.Sequential | nn.ModuleDict) and len(children) >= _LEAST_BLOCKS
    if is_list and len({*map(type, children)}) == 1 and list(children[0].children()):
        yield path, module
        return
    for name, child in module.named_children():
        yield from _repeated_blocks(child, f"{path}.{name}".lstrip("."))
