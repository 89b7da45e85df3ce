"""Profile a few of a program's own steps, and save what is needed to divide their time among its lines."""

import contextlib
import pickle
import sys
import time
import traceback
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from compilewatch.contract.program_runs import RunOptions
from compilewatch.engine.compile.sites import SiteFinder
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import interception
from compilewatch.engine.internals.kernel_origins import Origins, recording_origins
from compilewatch.engine.measuring.profile.step_map import StepMap, mapping_steps
from compilewatch.engine.measuring.profile.step_times import Steps, StepTimes, profiling_steps, read_steps
from compilewatch.engine.origins import Origin, defining_modules, origin_of_file
from compilewatch.engine.tensors import storage_bytes
from compilewatch.engine.watch.reporter import Reporter

SUFFIX = ".profile"
_OTHER_STEPS = 3  # two that show the lines and the memory, and one that warms the profiler up
LEAST_STEPS = _OTHER_STEPS + 2
_MOST_TIMED_STEPS = 8


@dataclass
class ProgramProfile:
    """What one process has measured. Its trace for Perfetto is beside its file, with the suffix .json."""

    step_map: StepMap
    steps: list[StepTimes]
    plain_ms: list[float]  # of steps without the profiler
    origins: Origins
    finder: SiteFinder
    resident_bytes: int


class StepProfiler:
    """The watcher calls `on_step` as each step begins. Between two of those calls, the program runs as usual."""

    def __init__(self, reporter: Reporter, options: RunOptions) -> None:
        self._reporter, self._options, self._origins = reporter, options, Origins()
        self._steps: Steps[None] | None = None
        self._calling_line: list[Any] = []
        self._placed_launches = 0

    def start(self, patches: contextlib.ExitStack) -> None:
        self._origins = patches.enter_context(recording_origins())
        patches.enter_context(interception.with_visible_launches())

    def on_call(self) -> None:
        lines = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(sys._getframe()))
        own = next((each for each in lines if origin_of_file(each[0]) is Origin.USER), None)
        self._calling_line = [SimpleNamespace(filename=own[0], lineno=own[1])] if own else []

    def on_compiled(self) -> None:
        """Start each new operator's stack at the line that called it, which may be the only one that is the user's."""
        for launch in self._origins.launches[self._placed_launches :]:
            for operator in launch.operators:  # Python's own frames cannot be read by another version of it
                frames: list[Any] = [
                    SimpleNamespace(filename=each.filename, lineno=each.lineno) for each in operator.stack
                ]
                operator.stack[:] = [*self._calling_line, *frames]
        self._placed_launches = len(self._origins.launches)

    def on_step(self, number: int, module: torch.nn.Module | None) -> bool:
        """Return True when the profile has been saved."""
        first, available = self._options.profiled_steps
        if number == first:
            self._steps = self._profile(module, min((available - _OTHER_STEPS) // 2, _MOST_TIMED_STEPS))
        with self._reporter.own_faults():
            if self._steps and next(self._steps, True):
                self._steps = None
                return True
        return False

    def _profile(self, module: torch.nn.Module | None, count: int) -> Steps[None]:
        device = get_device("cuda" if torch.cuda.is_initialized() else "cpu")
        finder = SiteFinder(defining_modules(module) if module else [])
        step_map = yield from mapping_steps(module, finder, device, is_compiled=not self._options.is_eager)
        session = yield from profiling_steps(count, device)
        plain_ms = []
        for _ in range(count):
            start = time.perf_counter()
            yield
            device.synchronize()
            plain_ms.append(1000 * (time.perf_counter() - start))
        breaks = [
            [SimpleNamespace(filename=e.filename, lineno=e.lineno) for e in each] for each in self._origins.breaks
        ]
        steps = list(read_steps(session, {graph for graph, stack in enumerate(breaks) if stack}, device))
        resident = storage_bytes([*module.parameters(), *module.buffers()]) if module else 0
        origins = Origins(self._origins.launches, breaks)  # type: ignore[arg-type]
        file = self._reporter.log.new_folder("").with_suffix(SUFFIX)
        session.export_chrome_trace(str(file.with_suffix(".json")))
        file.write_bytes(pickle.dumps(ProgramProfile(step_map, steps, plain_ms, origins, finder, resident)))
