"""A case: one thing to measure, in one configuration."""

import hashlib
import json
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import JsonValue

from compilewatch.contract.base import FrozenModel
from compilewatch.contract.names import DType
from compilewatch.contract.variants import VariantSettings
from compilewatch.contract.workloads import INFERENCE, Mode


class Source(FrozenModel):
    """Where a case's model, kernel or program is loaded from."""

    kind: Literal[
        "file", "module", "hf", "timm", "torchvision", "torchbench", "operator", "kernel", "exporter_case", "program",
        "operators", "campaign", "generated",
    ]  # fmt: skip
    target: str  # a path, a module, a library's name for the model, or the folder in which a program runs
    attribute: str | None = None  # the function or class in a file or module
    options: dict[str, JsonValue] = {}

    @property
    def emits_cases(self) -> bool:
        """Whether it stands for cases that only its stage can list, and sends to the accuracy stage."""
        return self.kind in ("operators", "campaign")

    @property
    def is_private(self) -> bool:
        """Whether it is a file that only its owner can read, as a saved call is. What we derive from it is so too."""
        try:
            return self.kind == "file" and not Path(self.target).stat().st_mode & 0o044
        except OSError:  # the load stage will report it
            return False


class Case(FrozenModel):
    """One model in one mode, dtype and variant, one kernel or exporter configuration, or one watched program."""

    model: str  # the readable name under which its history is kept
    source: Source
    spec: str  # the value of --model that selects it; empty for a program that was given to `compilewatch watch`
    suite: str | None = None
    mode: Mode = INFERENCE
    dtype: DType | str = "native"  # kernels have integer types too
    variant: str = "default"
    compiler: VariantSettings = VariantSettings()  # the settings that `variant` names
    parameters: dict[str, JsonValue] = {}  # a `KernelCase` or an `ExporterCase`; empty for a model
    workload: dict[str, JsonValue] = {}  # the settings of `mode`, if it has any
    batch_size: int | None = None
    timeout: float = 900
    skip: str | None = None  # the reason, if it must not run

    @property
    def id(self) -> str:
        """A hash that is the same in every run, and safe to use in a file name."""
        identity = json.dumps([self.model, self.mode, self.dtype, self.variant, self.parameters], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:16]

    @property
    def ranks(self) -> int:
        """How many processes run the model together."""
        return self.compiler.ranks if self.compiler.parallel else 1

    def with_variant(self, **changes: object) -> "Case":
        """Return the case with some fields of `compiler` changed. Its id stays the same."""
        return self.model_copy(update={"compiler": self.compiler.model_copy(update=changes)})

    @property
    def label(self) -> str:
        """The model's name, followed by its mode, dtype and variant where they are not the defaults."""
        if self.parameters:  # the name of a kernel or exporter case includes its settings
            return self.model
        defaults = (INFERENCE, "native", "default")
        return " ".join([self.model, *(word for word in (self.mode, self.dtype, self.variant) if word not in defaults)])


class KeptFault(NamedTuple):
    """A generated program that an earlier campaign found to fail."""

    case: Case
    is_fixed: bool  # whether its latest check passed
