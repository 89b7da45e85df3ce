"""One row of an imported file, whatever its format, and the checks on its values."""

import math
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Literal, NamedTuple

from compilewatch.contract.names import Status
from compilewatch.contract.records import ImportedCase
from compilewatch.contract.workloads import INFERENCE, WORKLOADS, Mode
from compilewatch.store.exchange.days import DateOrder
from compilewatch.store.exchange.numbers import DecimalMark

_POSITIVE = ("eager_ms", "compiled_ms", "speedup", "speedup_low", "speedup_high")
_AMOUNTS = ("cold_compile_s", "warm_compile_s", "eager_peak_mb", "compiled_peak_mb")
_SHARES = ("pct_ops", "pct_time")
_COUNTS = (
    *("graphs", "graph_calls", "captured_ops", "total_ops", "calls_captured", "unique_graphs", "graph_breaks"),
    *("unique_graph_breaks", "autograd_captures", "autograd_compiles", "cudagraph_skips", "recompiles"),
    *("skipped_frames", "eager_fallbacks"),
)
FRACTIONAL_METRICS = {*_POSITIVE, *_AMOUNTS, *_SHARES}
_DTYPE_NAMES = {"amp": "autocast", "fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
# What can be imported: the numeric columns of the views `speedups` and `coverage`, and the former's status.
STAGE_OF_METRIC: dict[str, Literal["performance", "coverage"]] = {
    **dict.fromkeys((*_POSITIVE, *_AMOUNTS, "processes", "pairs", "kernels", "status"), "performance"),
    **dict.fromkeys((*_SHARES, *_COUNTS), "coverage"),
}


@dataclass(frozen=True)
class ImportOptions:
    """The flags of `compilewatch import`. They apply where a file does not give the value itself."""

    date: datetime | None = None
    torch_version: str | None = None
    machine: str | None = None
    device: str | None = None
    mode: Mode | None = None
    dtype: str | None = None
    variant: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    timezone: tzinfo | None = None


class RunKey(NamedTuple):
    """What the rows of one run share."""

    date: datetime
    device: str
    machine: str


class CaseFacts(NamedTuple):
    """The fields of an `ImportedCase`, without its measures. Many rows share them."""

    stage: Literal["coverage", "accuracy", "performance"]
    model: str
    mode: Mode
    dtype: str
    variant: str
    suite: str | None = None
    batch_size: int | None = None
    planned_only: bool = False
    status: Status | None = None
    detail: str | None = None

    @classmethod
    def of(cls, case: ImportedCase) -> "CaseFacts":
        return cls(*(getattr(case, name) for name in cls._fields))

    @property
    def identity(self) -> tuple[str, ...]:
        return self.model, self.mode, self.dtype, self.variant

    def with_measures(self, measures: dict[str, float]) -> ImportedCase:
        return ImportedCase(**self._asdict(), measures=measures)


class ImportedRow(NamedTuple):
    """A row's case and values, the run that it belongs to, and its place in the file."""

    path: Path
    line: int
    run: RunKey
    torch_version: str | None
    facts: CaseFacts
    measures: dict[str, float]


def check_range(metric: str, value: float) -> float:
    """Return the value, or raise ValueError if the metric cannot have it."""
    if metric in _POSITIVE:
        wanted, fits = "above 0; leave the cell empty for what was not measured", value > 0
    elif metric in _SHARES:
        wanted, fits = "from 0 to 1", 0 <= value <= 1
    elif metric in _AMOUNTS:
        wanted, fits = "0 or more", value >= 0
    else:
        wanted, fits = "a count", 0 <= value < 2**31 and value == int(value)
    if not math.isfinite(value) or abs(value) > 1e15 or 0 < abs(value) < 1e-15:
        raise ValueError(f"{metric} is {value:g}, which is out of range")
    if not fits:
        raise ValueError(f"{metric} is {value:g}, and must be {wanted}")
    return value


def parse_batch_size(value: float | None) -> int | None:
    """Return a batch size, or None if there is none. The harness writes 0 for a model that failed."""
    return int(check_range("batch_size", value or 0)) or None


def parse_dtype(text: str | None) -> str:
    """Return our name for a dtype, so that `bf16` and `torch.bfloat16` have one history. No text means as built."""
    name = (text or "native").lower().removeprefix("torch.")
    return _DTYPE_NAMES.get(name, name)


def parse_mode(text: str | None) -> Mode:
    """Return the workload that the text names, in any letter case. No text means inference."""
    if (mode := (text or INFERENCE).lower()) not in WORKLOADS:
        raise ValueError(f"the mode is {text!r}, and must be {' or '.join(WORKLOADS)}")
    return mode
