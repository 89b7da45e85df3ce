"""What the microbench stage is asked, and what it measures beyond accuracy and time."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from compilewatch.contract.base import Frozen
from compilewatch.contract.names import Device

Amount = Annotated[int, Field(ge=0, lt=2**63)]  # a user's function gives it, and the database must hold it
KernelDType = Literal["float32", "bfloat16", "float16", "int8", "int16", "int32", "int64", "uint8"]


class MicrobenchSettings(Frozen):
    """The config's `[microbench]` table."""

    files: list[Path] = []  # the user's own kernels
    seconds: float = Field(0.2, gt=0, allow_inf_nan=False)  # of timing in each process
    budget: float = Field(3, gt=0, allow_inf_nan=False)  # seconds a case, past which no further process is started


class Backend(Frozen):
    """An entry of a kernel file's BACKENDS: what an implementation needs, and its known differences from eager."""

    needs: str | None = None  # a module
    device: Device | None = None
    widest: int | None = None  # the longest last dimension that it takes
    returns: KernelDType | None = None  # its outputs' type, where that is not eager's
    overwrites_inputs: bool = False


class KernelCase(Frozen):
    """A kernel case's `Case.parameters`."""

    kernel: str
    backend: str
    shape: list[int]
    pattern: str


class Microbench(Frozen):
    bytes: Amount | None = None  # the least that a call must read and write
    flops: Amount | None = None
    footprint_bytes: int  # of its inputs and results
    cache_bytes: int | None = None  # of the device's last cache level
    copy_gb_per_s: float | None = None
