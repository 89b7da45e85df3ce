"""Attribute each of Dynamo's events to the innermost line of the model's own code."""

import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from traceback import FrameSummary
from typing import Any, NamedTuple

import torch

from compilewatch.engine.compile.attribution import cause_of_break, cause_of_recompile
from compilewatch.engine.internals.dynamo import TraceEvent
from compilewatch.engine.origins import Origin, origin_of_file

_MAX_REASON_LENGTH = 300
_MAX_DETAIL_LENGTH = 2000
_Location = tuple[str | None, int | None]  # file and line


class Site(NamedTuple):
    """A line at which Dynamo broke a graph, recompiled or skipped a frame, with the reason and how often.

    The host stores it as a `DynamoEvent`. This module runs in users' programs, which may lack pydantic.
    """

    reason: str
    file: str | None
    line: int | None
    count: int  # type: ignore[assignment]
    detail: str | None
    seconds: float
    cause: dict[str, Any]  # the fields of a `BreakCause` or a `RecompileCause`


class SiteFinder:
    """Groups events by source line.

    The model's own code is everything except torch, the standard library, compilewatch, generated code, and installed
    packages that define no part of the model. `model_modules` names the Python modules that do.
    """

    def __init__(self, model_modules: Iterable[str]) -> None:
        packages = {name.partition(".")[0] for name in model_modules} - {"torch", "compilewatch"}
        folders = (folder for name in packages for folder in getattr(sys.modules.get(name), "__path__", []))
        self._included = tuple(f"{folder}/" for folder in folders)

    def sites(self, events: list[TraceEvent]) -> list[Site]:
        """Return one entry per line and reason."""
        groups: dict[tuple[_Location, str], list[TraceEvent]] = defaultdict(list)
        for event in events:
            groups[self.locate(event), _stable_reason(event.message)].append(event)
        sites = []
        for (location, reason), alike in groups.items():
            cause = cause_of_recompile(alike[0]) if alike[0].guard else cause_of_break(alike[0])
            sites.append(Site(reason, *location, len(alike), None, sum(each.seconds for each in alike), asdict(cause)))
        return sites

    def break_sites(self, events: list[TraceEvent]) -> list[Site]:
        """Return one entry per line with a graph break.

        Dynamo reports the same break again for each function on the way down to it. So `count` is the number of
        different call paths that reach the line, and not the number of reports.
        """
        by_location: dict[_Location, list[TraceEvent]] = defaultdict(list)
        for event in itertools.filterfalse(self._is_in_ddp_itself, events):
            location = self.locate(event)
            # torch's optimizers break the graph on purpose, and the optimizer is not part of the model.
            files = [location[0] or "", *(frame.filename for frame in event.traced[:1])]
            if not any(file.startswith(f"{Path(torch.optim.__file__).parent}/") for file in files):
                by_location[location].append(event)
        sites = []
        for (file, line), reports in by_location.items():
            paths = {tuple(self._own_locations(event.traced)) for event in reports}
            suffixes = {path[start:] for path in paths for start in range(1, len(path) + 1)}
            reason, detail = _stable_reason(reports[0].message), reports[0].message[:_MAX_DETAIL_LENGTH]
            seconds, cause = sum(each.seconds for each in reports), asdict(cause_of_break(reports[0]))
            sites.append(Site(reason, file, line, len(paths - suffixes), detail, seconds, cause))
        return sites

    def is_own(self, file: str) -> bool:
        return file.startswith(self._included) or origin_of_file(file) is Origin.USER

    def innermost_line(self, frames: list[FrameSummary]) -> tuple[str, int] | None:
        """Return the last of the model's own lines in a stack, or else the last of all."""
        own = [frame for frame in frames if self.is_own(frame.filename)]
        return next(((frame.filename, frame.lineno or 0) for frame in reversed(own or frames)), None)

    def _is_in_ddp_itself(self, event: TraceEvent) -> bool:
        """Return whether the event is in DDP's code around the model. That always breaks, and splits no graph."""
        for frame in reversed([*event.callers, *event.traced]):
            if frame.filename == torch.nn.parallel.distributed.__file__:
                return True
            is_layer = "/torch/nn/modules/" in frame.filename and frame.name == "forward"
            if is_layer or self.is_own(frame.filename):
                break
        return False

    def locate(self, event: TraceEvent) -> _Location:
        if own := self._own_locations([*event.callers, *event.traced]):
            return own[-1]
        return (event.traced[-1].filename, event.traced[-1].lineno) if event.traced else (None, None)

    def _own_locations(self, frames: list[FrameSummary]) -> list[_Location]:
        return [(frame.filename, frame.lineno) for frame in frames if self.is_own(frame.filename)]


def _stable_reason(message: str) -> str:
    """Return a message's first line, without the addresses and comments that change from run to run."""
    first_line = message.strip().partition("\n")[0].partition("  # ")[0].rstrip()
    return re.sub(r"0x[0-9a-f]{6,}|\b\d{13,}\b", "ADDRESS", first_line)[:_MAX_REASON_LENGTH]
