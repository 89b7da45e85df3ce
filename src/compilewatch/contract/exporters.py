"""The settings, cases and measurements of the exporters stage."""

from typing import Literal, get_args

from pydantic import Field

from compilewatch.contract.base import FrozenModel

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
# aot-inductor and compile are left out: they build native code, which takes seconds per case.
DEFAULT_EXPORTERS = tuple(name for name in EXPORTERS if name.startswith(("export-", "custom-")))


class ExporterSettings(FrozenModel):
    """What the exporters stage tries. See docs/kernels.md."""

    names: list[Exporter] = Field(list(DEFAULT_EXPORTERS), min_length=1)
    """The exporters to try. The default is all the `export-*` and `custom-*` exporters. The `custom-*` ones convert
    to ONNX, and are skipped without the `onnx` extra.
    """
    dynamic: list[bool] = Field([False, True], min_length=1)
    """Whether to export with static shapes (false), dynamic shapes (true), or both."""
    converter: str | None = None
    """Your own converter to ONNX, as `module:function`, in place of `torch.onnx`. The module must be importable from
    the project's folder or from `paths`.
    """


class ExporterCase(FrozenModel):
    """The `Case.parameters` of an exporter case: one program, one exporter, and static or dynamic shapes."""

    name: str
    exporter: Exporter
    dynamic: bool


class ExportResult(FrozenModel):
    """The step at which an export failed, or how far its outputs are from eager's."""

    error_step: ExportStep | None = None
    input_set: int | None = None  # the set of inputs that failed, counted from 1
    abs: float | None = None  # the largest difference from eager in any element
    rel: float | None = None  # the largest such difference as a fraction of its tensor's largest element
    warning: str | None = None
