"""Make each line of the model's code, and each module, a range in a profile.

This slows Python down, so a traced step tells only where operators come from. Their times are taken from other steps.
"""

import contextlib
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

from compilewatch.engine.compile.sites import SiteFinder
from compilewatch.engine.internals import inductor

LINE_LABEL = "compilewatch: line "  # followed by FILE:LINE
LAYER_LINE_LABEL = "compilewatch: layer's line "  # the same in one of torch's layers, for a model that has no other
MODULE_LABEL = "compilewatch: module "
_LAYERS = f"{torch.nn.modules.__path__[0]}/"


@contextlib.contextmanager
def tracing_lines(finder: SiteFinder, model: torch.nn.Module | None) -> Iterator[None]:
    module_names = {id(module): name for name, module in model.named_modules()} if model else {}
    generated = f"{inductor.cache_folder()}/"
    open_ranges: dict[FrameType, list[Any]] = {}  # each frame's line, after its module if it has one

    def begin(frame: FrameType, label: str) -> None:
        open_ranges[frame].append(torch.profiler.record_function(label).__enter__())

    def on_call(frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        is_layer = code.co_name == "forward" and code.co_filename.startswith(_LAYERS)
        if not (is_layer or finder.is_own(code.co_filename)) or code.co_filename.startswith(generated):
            return None
        open_ranges[frame] = []
        if code.co_name == "forward" and (name := module_names.get(id(frame.f_locals.get("self")))):
            begin(frame, MODULE_LABEL + name)
        begin(frame, _label(frame))
        return trace_frame

    def on_event(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            open_ranges[frame].pop().__exit__(None, None, None)
            begin(frame, _label(frame))
        elif event == "return":
            for each in reversed(open_ranges.pop(frame)):
                each.__exit__(None, None, None)
        return trace_frame

    # Inside a compiled function, Dynamo would try to compile these two as well.
    trace_frame, previous = torch.compiler.disable(on_event), sys.gettrace()
    for frame, _ in reversed(list(traceback.walk_stack(sys._getframe()))):  # a program's loop is running already
        frame.f_trace = on_call(frame, "call", None) or frame.f_trace
    sys.settrace(torch.compiler.disable(on_call))
    try:
        yield
    finally:
        sys.settrace(previous)
        for frame in reversed(list(open_ranges)):
            on_event(frame, "return", None)
            frame.f_trace = None


def _label(frame: FrameType) -> str:
    file = frame.f_code.co_filename
    return f"{LAYER_LINE_LABEL if file.startswith(_LAYERS) else LINE_LABEL}{file}:{frame.f_lineno or 0}"
