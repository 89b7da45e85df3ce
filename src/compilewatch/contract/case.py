"""A case: one thing to measure, in one configuration."""

import hashlib
import json
from typing import Literal

from pydantic import JsonValue

from compilewatch.contract.base import Frozen
from compilewatch.contract.names import DType, Mode
from compilewatch.contract.variants import Variant


class Source(Frozen):
    """Where a case's program comes from."""

    kind: Literal["file", "module", "hf", "timm", "torchvision", "torchbench", "kernel", "exporter_case"]
    target: str  # a path, a module or a library's name for the model
    attribute: str | None = None  # the function or class in a file or module
    options: dict[str, JsonValue] = {}


class Case(Frozen):
    model: str  # the readable name under which its history is kept
    source: Source
    spec: str  # what to type to select it again
    suite: str | None = None
    mode: Mode = "inference"
    dtype: DType | str = "native"  # kernels have integer types too
    variant: str = "default"
    compiler: Variant = Variant()
    parameters: dict[str, JsonValue] = {}  # what else tells a kernel's or an exporter's cases apart
    batch_size: int | None = None
    timeout: float = 900
    skip: str | None = None

    @property
    def id(self) -> str:
        """The same from run to run, and safe in a file name."""
        identity = json.dumps([self.model, self.mode, self.dtype, self.variant, self.parameters], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:16]

    @property
    def label(self) -> str:
        if self.parameters:  # a kernel's or an exporter cell's name says it all
            return self.model
        usual = ("inference", "native", "default")
        return " ".join([self.model, *(word for word in (self.mode, self.dtype, self.variant) if word not in usual)])
