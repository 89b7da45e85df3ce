"""The result of the profile stage, and the explanation that two profiles give of a change. See docs/profile.md."""

from typing import Literal

from compilewatch.contract.base import FrozenModel

# Inductor's code launches the first three. An `operator` runs eagerly. The others are time outside both.
PartKind = Literal["kernel", "library", "fallback", "operator", "graph break", "guards", "wrapper", "python", "idle"]

SAME_CODE = "nothing: its code is the same"  # the `what_changed` of a line that only takes a different time


class LineShare(FrozenModel):
    """One source line's share of a part of the step."""

    file: str
    line: int
    share: float = 1
    operators: list[str] = []  # those of the line that are in this part
    is_scalar: bool = False  # whether one of them is in a C++ loop that is not vectorized


class StepPart(FrozenModel):
    """One kernel, call or overhead. `ms` and `calls` are for a whole step, and a side's parts add up to its step."""

    side: Literal["eager", "compiled"]
    kind: PartKind
    name: str
    ms: float
    calls: int = 1
    shapes: str | None = None  # of an operator's inputs
    lines: list[LineShare] = []


class ModelLine(FrozenModel):
    """A line that took time, or another of the same function."""

    file: str
    line: int
    text: str
    modules: list[str] = []
    break_ms: float | None = None  # from the end of the graph that breaks here to the start of the next
    peak_mb: float | None = None  # what it has allocated that is still alive at the compiled step's peak


class Profile(FrozenModel):
    parts: list[StepPart]
    lines: list[ModelLine]
    eager_ms: float  # a step without the profiler
    compiled_ms: float
    resident_mb: float  # weights, buffers and inputs
    is_timed_code: bool  # whether the generated code is what the accuracy stage checked, and so what is timed
    warning: str | None = None
    trace: str | None = None  # relative to the home folder
    code: str | None = None  # likewise: a JSON list with each part's generated code, or null


class LineChange(FrozenModel):
    """One line in a base and a head. A row without a file is time outside the lines, or memory that none allocated."""

    file: str | None
    line: int | None  # in the head
    base_line: int | None
    text: str
    base_ms: float = 0
    head_ms: float = 0
    base_mb: float = 0
    head_mb: float = 0
    what_changed: str | None = None
    base_code: str | None = None
    head_code: str | None = None


class Explanation(FrozenModel):
    """Where one case's time and memory differ between two runs. It is stored in an experiment's base run."""

    record: Literal["explanation"] = "explanation"
    case_id: str
    base_run: str
    head_run: str
    lines: list[LineChange] = []
    detail: str | None = None  # why there are no lines, or why they may mislead
