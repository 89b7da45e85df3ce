"""The settings, the input and the result of the diagnose stage. docs/diagnose.md explains how each is found."""

from typing import Literal

from pydantic import Field

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.names import Layer, Status

CUDA_GRAPHS = "CUDA graphs"  # a culprit
DiagnosisStep = Literal["repeat", "minimize", "culprit", "locate", "workaround", "speed"]  # in running order
WorkaroundKind = Literal["option", "pass", "operator", "line", "module", "function"]


class DiagnoseSettings(FrozenModel):
    """The search for the cause of a failed accuracy check. See docs/diagnose.md."""

    budget: float = Field(900, gt=0, le=1e9)
    """The seconds that one case's diagnosis may take."""


class Failure(FrozenModel):
    """How a case failed the accuracy stage."""

    status: Status
    blame: Layer | None = None
    is_reproduced: bool = True  # False if `status` is that of a watched program, and its saved call did not show it
    passes_alone: bool = False  # whether that call passed instead


class EarlierFault(FrozenModel):
    """A fault that an earlier run found a workaround for, on another version of torch."""

    run_id: str
    minimal_text: str


class OpenWorkaround(FrozenModel):
    """An earlier fault, to be checked when its case passes on a torch version that is not in `checked_on`."""

    fault: EarlierFault
    checked_on: list[str]  # with the version that it was diagnosed on


class SourceLine(FrozenModel):
    file: str
    line: int
    source: str | None = None  # the line's text


class Diagnosis(FrozenModel):
    """Where a fault is, what causes it, and how to avoid it. What was not found is None."""

    failure: Status  # the accuracy stage's status
    is_flaky: bool = False

    file: str | None = None
    line: int | None = None
    source: str | None = None
    module: str | None = None  # a path for `get_submodule`; empty for the model itself
    operator: str | None = None
    direction: Literal["forward", "backward"] | None = None
    caller_file: str | None = None  # the user's own line, if `file` is a library's
    caller_line: int | None = None
    lines: list[SourceLine] = []  # all the lines that the fault needs, the likeliest first
    is_confirmed: bool = False  # whether the model passed with just that part run eagerly

    culprit: str | None = None  # such as "lowering aten.erf" or "pass remove_noop_ops"

    minimal: str | None = None  # relative to the home folder
    minimal_ops: int | None = None
    minimal_text: str | None = None  # the script itself, unless it needs a file of values beside it
    minimal_output: str | None = None  # what it printed, with the expected and the actual values
    needs_values: bool | None = None  # whether it holds values from the model's weights or inputs

    workaround: str | None = None  # the lines to paste, which start with a comment that says where
    workaround_kind: WorkaroundKind | None = None
    workaround_file: str | None = None  # relative to the home folder
    speedup: float | None = None  # over eager, with the workaround
    speedup_kept: float | None = None  # that, divided by the speedup of the faulty code

    not_reached: list[DiagnosisStep] = []  # the steps that the budget cut short or left out
    trials: int = 0


class WorkaroundCheck(FrozenModel):
    """Whether an `EarlierFault` is still there, for a case that passes now."""

    diagnosed_run: str
    is_needed: bool
