"""What the exporters stage is asked, and what it measures."""

from typing import Literal, get_args

from pydantic import Field

from compilewatch.contract.base import Frozen

Exporter = Literal[
    "export-strict",
    "export-strict-dec",
    "export-nostrict",
    "export-nostrict-dec",
    "export-tracing",
    "custom-strict",
    "custom-strict-dec",
    "custom-nostrict",
    "custom-nostrict-dec",
    "custom-tracing",
    "aot-inductor",
    "compile",
]
ExportStep = Literal["export", "convert", "load", "run", "compare"]

EXPORTERS: tuple[Exporter, ...] = get_args(Exporter)
# The other two build native code, which takes seconds a cell.
DEFAULT_EXPORTERS = tuple(name for name in EXPORTERS if name.startswith(("export-", "custom-")))


class ExporterSettings(Frozen):
    """The config's `[exporters]` table."""

    names: list[Exporter] = Field(list(DEFAULT_EXPORTERS), min_length=1)
    dynamic: list[bool] = Field([False, True], min_length=1)
    converter: str | None = None  # module:function, in place of torch.onnx


class Cell(Frozen):
    """An exporter case's `Case.parameters`."""

    name: str
    exporter: Exporter
    dynamic: bool


class Export(Frozen):
    error_step: ExportStep | None = None
    input_set: int | None = None  # the one that failed, from 1
    abs: float | None = None  # the largest difference from eager in any element
    rel: float | None = None  # the largest such difference as a share of its tensor's largest element
    warning: str | None = None
