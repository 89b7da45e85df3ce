"""Record what happens when torch looks a graph up in its caches."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo import convert_frame
from torch._functorch._aot_autograd import autograd_cache
from torch._guards import CompileContext
from torch._inductor import compile_fx

_EVENT = re.compile(r"(aotautograd|fx_graph)_cache_(hit|miss|bypass)")
_KEY_PART = re.compile(r"\[(\w+)\] (.+?): (.*)", re.DOTALL)  # [hash] name: value
_MAX_VALUE_LENGTH = 20_000


@dataclass
class Lookup:
    """One graph's lookup. AOTAutograd's cache is asked first. If that does not hit, Inductor's is asked too."""

    graph: str  # the function that it came from
    cache: str  # aotautograd or fx_graph
    result: str  # hit, miss or bypass
    key: str | None
    bypass_reason: str | None
    key_parts: dict[str, tuple[str, str]] = field(default_factory=dict)  # by name: its hash and its value


@contextlib.contextmanager
def record_lookups() -> Iterator[list[Lookup]]:
    lookups: list[Lookup] = []
    functions: dict[int | None, str] = {}  # by Dynamo's number for the frame
    compiling: list[str] = []
    compile_frame, trace_structured = convert_frame._compile, torch._logging._internal.trace_structured

    def on_frame(code: Any, *args: Any, **kwargs: Any) -> Any:
        compiling.append(f"{code.co_name} at {code.co_filename.rpartition('/')[2]}:{code.co_firstlineno}")
        try:
            return compile_frame(code, *args, **kwargs)
        finally:
            compiling.pop()

    def on_trace(name: str, metadata_fn: Any = dict, *args: Any, **kwargs: Any) -> None:
        if name == "artifact" and (event := _EVENT.fullmatch(metadata_fn().get("name", ""))):
            frame = getattr(CompileContext.current_compile_id(), "frame_id", None)
            functions.update({frame: compiling[-1]} if compiling else {})  # a backward graph is compiled later
            info = json.loads(kwargs["payload_fn"]())
            parts = filter(None, map(_KEY_PART.fullmatch, info.get("components") or []))
            key_parts = {part[2]: (part[1], part[3][:_MAX_VALUE_LENGTH]) for part in parts}
            graph = functions.get(frame, "a graph")
            lookups.append(
                Lookup(graph, event[1], event[2], info.get("key"), info.get("cache_bypass_reason"), key_parts)
            )
        trace_structured(name, metadata_fn, *args, **kwargs)

    def describe_key(pickler: Any, details: Any, key: str) -> Any:
        return pickler.debug_lines(details)

    with (
        # Later releases list the parts of a key only while debug logging is on.
        patch.object(autograd_cache, "_get_debug_lines_for_cache_key", describe_key, create=True),
        patch.object(convert_frame, "_compile", on_frame),
        patch.object(torch._logging, "trace_structured", on_trace),
        patch.object(compile_fx, "trace_structured", on_trace),
    ):
        yield lookups
