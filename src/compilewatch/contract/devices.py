"""The devices that cases run on. Each is implemented by the module of the same name in engine/devices/.

To add one, list it in DEVICES, with a `GpuAccess` if it is a GPU, and derive a class from `Device`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

CPU = "cpu"  # the device that every machine has
# Suites and kernel files give two sets of sizes: small ones under "cpu", and large ones under "cuda".
SizeSet = Literal["cpu", "cuda"]


@dataclass(frozen=True)
class GpuAccess:
    """How the host finds one vendor's GPUs, and passes them to a stage."""

    list_command: tuple[str, ...]  # prints "name, id" for each GPU
    visible_variable: str  # the environment variable that selects GPUs, by number or id
    driver: str  # what to install if none is found
    docker_capability: str = "gpu"


@dataclass(frozen=True)
class DeviceSpec:
    """What the host knows about a kind of device."""

    name: str
    base_image: str  # the default base of its containers
    nightly_build: str  # its folder in PyTorch's index of nightly wheels
    sizes: SizeSet
    gpu: GpuAccess | None = None
    has_cuda_graphs: bool = False
    optional_packages: tuple[str, ...] = ()  # added to its environments if the host has them
    variables: tuple[tuple[str, str], ...] = ()  # environment variables that a stage sets before it imports torch


# `--device auto` takes the last of these for which the machine has a GPU, or else the CPU.
DEVICES = {
    spec.name: spec
    for spec in (
        DeviceSpec(
            CPU,
            base_image="python:3.12-slim-bookworm",
            nightly_build="cpu",
            sizes="cpu",
            variables=(("CUDA_VISIBLE_DEVICES", ""),),
        ),
        DeviceSpec(
            "cuda",
            base_image="nvidia/cuda:13.0.2-devel-ubuntu24.04",
            nightly_build="cu132",
            sizes="cuda",
            gpu=GpuAccess(
                list_command=("nvidia-smi", "--query-gpu=name,uuid", "--format=csv,noheader"),
                visible_variable="CUDA_VISIBLE_DEVICES",
                driver="NVIDIA's driver",
            ),
            has_cuda_graphs=True,
            optional_packages=("liger-kernel", "quack-kernels"),
        ),
    )
}

if TYPE_CHECKING:
    DeviceName = str
    DeviceChoice = str
else:  # pydantic and typer accept only the declared names
    DeviceName = Literal[tuple(DEVICES)]
    DeviceChoice = Literal[("auto", *DEVICES)]
