"""The files through which each process of a watched program says what it has seen. This needs no other package.

Everything is written at once, so it survives a crash or a kill. A process has two files:

- `NAME.jsonl` has a line for each event, such as a compile or a wrong result.
- `NAME.counts` is mapped into memory, so that counting a call costs no system call. It holds 64-bit integers: first the
  process's `Activity`, and then one for each "counter" event, in their order.

What cannot be written, as on a full disk, is kept in memory and written later. Until then the folder says that
something is missing, so that the result is never a pass.
"""

import atexit
import contextlib
import json
import mmap
import os
import sys
import threading
import time
from array import array
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

from compilewatch.contract.program_runs import RunOptions
from compilewatch.engine.secrets.masking import Secrets

Event = dict[str, Any]  # a line of the log
VARIABLE = "COMPILEWATCH_WATCH"  # holds the `Instructions`, as JSON
# Files that a process creates in the folder. The first three come from the watcher's sitecustomize.py.
STARTED_PYTHON, IMPORTED_TORCH, NOT_INSTALLED, STOP = "started-python", "imported-torch", "not-installed", "stop"
# The launcher creates this. A process removes it if it cannot even leave an empty file to say what is missing.
INTACT = "intact"
_UNWRITTEN = ".unwritten"
_MAX_COUNTERS = 16_384
_MAX_OWN_FAULTS = 20


@dataclass(frozen=True)
class Instructions:
    """What `watch` tells the watcher. The contract's `WatchSettings` and `ProgramSettings` describe the fields."""

    folder: str
    check: bool
    free_seconds: float
    overhead: float
    eager_random: bool
    max_calls: int | None
    compile: Sequence[str] = ()
    compile_seconds: float = 0
    secrets: Sequence[str] = ()  # those in the program's command, which its further processes may not see
    options: RunOptions = field(default_factory=RunOptions)

    def as_environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(asdict(self))}

    @staticmethod
    def from_environment() -> "Instructions":
        values = json.loads(os.environ[VARIABLE])
        return Instructions(**values | {"options": RunOptions.from_json(values["options"])})


class Activity(IntEnum):
    """What a process is doing. After a crash, that tells whose fault it was."""

    PROGRAM = 0
    COMPILED_CALL = 1
    CHECKING = 2


class Counts:
    """The names of a function's counters."""

    CALLS, EAGER, WRONG = "calls", "eager", "wrong"
    STEPS = "steps"  # the calls of one instance of it, outside backward passes
    CHECKED, GRADIENTS_CHECKED, REPLAYED = "checked", "gradients checked", "replayed"
    CHECKING_MICROSECONDS = "checking microseconds"
    BUSY_MICROSECONDS = "busy microseconds"  # of a process: from its first call to the end of its latest
    OUTSIDE_MICROSECONDS = "outside microseconds"  # by the file and line of the break that left the graph
    # These count calls by a reason.
    UNCHECKED, GRADIENTS_UNCHECKED, NOT_REPLAYED = "unchecked", "gradients unchecked", "not replayed"
    UNJUDGED = "unjudged"  # the replay did something else than the real call, which no graph check can judge
    # These count its compiled graphs: those that ran, and those that a backward pass went through.
    GRAPHS, CHECKED_GRAPHS = "graphs", "checked graphs"
    BACKWARD_GRAPHS, CHECKED_BACKWARD_GRAPHS = "backward graphs", "checked backward graphs"


class ProcessLog:
    """Writes one process's files. They are created on first use, because most processes never compile."""

    def __init__(self, folder: str, secrets: Sequence[str] = ()) -> None:
        self.folder, self._secrets = Path(folder), secrets
        self._stem, self._pid = self.folder / f"{time.time_ns()}-{os.getpid()}", os.getpid()
        self._lock = threading.RLock()
        self._counts: Any = array("q", bytes(8 * _MAX_COUNTERS))  # until its file has been mapped
        self._positions: dict[object, int] = {}
        self._unwritten = b""
        self._is_behind = False
        self._own_faults = 0

    def write(self, kind: str, function: object, **fields: Any) -> None:
        """Log an event. `function` is the name, file and line of a compiled function, or None."""
        # The program may have set further variables since the last event, as from a .env file.
        secrets = Secrets([sys.orig_argv], os.environ.copy(), self._secrets)
        fields = secrets.mask_field("", fields, is_text=True)
        # torchrun and other launchers set RANK.
        event = {"kind": kind, "function": function, "time": time.time(), "rank": os.environ.get("RANK"), **fields}
        with self._lock:
            self._unwritten += json.dumps(event).encode() + b"\n"
            self._catch_up()

    def count(self, function: object, name: str, amount: int = 1, reason: tuple[Any, Any] | None = None) -> None:
        """Add to a counter. A `reason` is a cause and its cure, and each has a counter of its own."""
        with self._lock:
            if (position := self._positions.get((function, name, reason))) is None:
                position = self._positions[function, name, reason] = len(self._positions) + 1
                self.write("counter", function, name=name, reason=reason)
            if position < _MAX_COUNTERS:
                self._counts[position] += amount
            if self._is_behind:
                self._catch_up()

    @property
    def activity(self) -> Activity:
        return Activity(self._counts[0])

    @activity.setter
    def activity(self, activity: Activity) -> None:
        self._counts[0] = activity

    def own_fault(self, trace: str) -> None:
        self._own_faults += 1
        if self._own_faults <= _MAX_OWN_FAULTS:
            self.write("own fault", None, detail=trace)

    def new_folder(self, name: str) -> Path:
        """Return a path in the log's folder that nothing else has. It ends with `name`."""
        return self._stem.with_name(f"{time.time_ns():x}-{''.join(each if each.isalnum() else '_' for each in name)}")

    def _catch_up(self) -> None:
        if os.getpid() != self._pid:  # a forked process inherits what is to run at exit
            return
        try:
            if isinstance(self._counts, array):
                with self._stem.with_suffix(".counts").open("w+b") as file:
                    file.write(self._counts)  # for real: on a full disk, writing to a hole would be fatal
                    file.flush()
                    self._counts = memoryview(mmap.mmap(file.fileno(), 8 * _MAX_COUNTERS)).cast("q")
            with self._stem.with_suffix(".jsonl").open("ab", buffering=0) as events:
                while self._unwritten:
                    self._unwritten = self._unwritten[events.write(self._unwritten) :]
            if self._is_behind:
                self._stem.with_suffix(_UNWRITTEN).unlink(missing_ok=True)
                self._is_behind = False
        except OSError:
            if not self._is_behind:
                self._is_behind = True
                self._say_that_something_is_missing()

    def _say_that_something_is_missing(self) -> None:
        atexit.register(self._catch_up)
        try:
            self._stem.with_suffix(_UNWRITTEN).touch()
        except OSError:
            with contextlib.suppress(OSError):
                (self.folder / INTACT).unlink()  # that needs no space, and no file descriptor


def is_whole(folder: Path) -> bool:
    """Return whether every process could write all that it saw."""
    return (folder / INTACT).exists() and not any(folder.glob(f"*{_UNWRITTEN}"))


def watched_processes(folder: Path) -> set[int]:
    """Return the ids of the processes that have compiled something."""
    return {int(file.stem.rpartition("-")[2]) for file in folder.glob("*-*.jsonl")}


def read_process(events_file: Path) -> tuple[list[Event], Activity]:
    """Return a process's events, in which each counter has its `value`, and what the process was doing last."""
    lines = events_file.read_text(encoding="utf-8").split("\n")[:-1]  # a kill may have cut the last line short
    events, counts_file = [json.loads(line) for line in lines], events_file.with_suffix(".counts")
    data = counts_file.read_bytes() if counts_file.exists() else b""
    counts = array("q", data.ljust(8 * _MAX_COUNTERS, b"\0"))
    for position, counter in enumerate((each for each in events if each["kind"] == "counter"), 1):
        counter["value"] = counts[position] if position < _MAX_COUNTERS else 0
    return events, Activity(counts[0])
