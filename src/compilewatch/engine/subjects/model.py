"""A model in a workload, which can be built afresh any number of times."""

import pkgutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from compilewatch.contract.workloads import INFERENCE, TRAIN_LOOP, TRAINING, WORKLOADS
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.devices import Device
from compilewatch.engine.internals.triton_interpreter import start_interpreting
from compilewatch.engine.lookup import find_class
from compilewatch.engine.process.downloads import abort_if_a_download_failed
from compilewatch.engine.process.phases import phase
from compilewatch.engine.ranks import own_rank
from compilewatch.engine.subjects import workloads
from compilewatch.engine.subjects.instance import ModelInstance, ModelSettings, build_instance
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.variant import Variant

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


@dataclass(frozen=True)
class Model:
    """Creating one imports no library and does not touch the device, so a process may still fork afterwards."""

    device: Device
    variant: Variant
    builder: str = ""  # the "module:function" that returns the model, its args and kwargs, and its hooks
    source: dict[str, Any] = field(default_factory=dict)  # keywords for that function
    mode: str = INFERENCE
    workload: dict[str, Any] = field(default_factory=dict)  # the settings of `mode`, if it has any
    dtype: str = "native"
    batch_size: int | None = None
    has_fixed_inputs: bool = False  # whether other values might be invalid, as unsorted ones are for `searchsorted`

    @property
    def workload_class(self) -> type[Workload]:
        return find_class(workloads.__name__, self.mode)  # type: ignore[no-any-return]

    def settings(self) -> ModelSettings:
        return ModelSettings(
            source=self.source,
            batch_size=self.batch_size,
            trains=WORKLOADS[self.mode].trains,
            device=self.device.torch_device,
            dtype=_DTYPES.get(self.dtype),
            autocast=self.device.autocast_dtype() if self.dtype == "autocast" else None,
            variant=self.variant,
            mode=self.mode,
            workload=self.workload,
        )

    def new_instance(self, *, float64: bool = False) -> ModelInstance:
        """Return a fresh, seeded instance, on the device and in the dtype."""
        try:
            return build_instance(pkgutil.resolve_name(self.builder), self.settings(), float64=float64)
        except Exception as error:
            abort_if_a_download_failed(error)
            raise

    def new_workload(self, compiler: Compiler | None = None, *, float64: bool = False) -> Workload:
        """Return the workload of a fresh instance. Without a compiler, it runs eagerly."""
        with phase("building the model", "eager_error"):
            return self.workload_class(self.new_instance(float64=float64), compiler)

    def compiler(self, folder: Path, backend: Any = None) -> Compiler:
        """Return the variant's compiler, or one with another backend. Each rank gets a folder of its own."""
        if rank := own_rank():
            folder /= f"rank-{rank}"
        folder.mkdir(parents=True, exist_ok=True)
        if self.variant.is_interpreted and not backend:
            start_interpreting()
        return Compiler(self.variant.with_backend(backend) if backend else self.variant, folder, self.device.mark_step)

    def with_variant(self, **changes: Any) -> "Model":
        return replace(self, variant=replace(self.variant, **changes))

    def as_single_pass(self) -> "Model":
        """Return the model in `training` if it is in a loop, which compiles the same graphs."""
        return replace(self, mode=TRAINING) if self.mode == TRAIN_LOOP else self
