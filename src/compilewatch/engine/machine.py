"""Describe the software and the processor of this process. It needs only torch, so it runs in a user's program too."""

import os
import platform
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from compilewatch.engine.devices import Device
from compilewatch.engine.process import resources


def describe_environment(device: Device) -> dict[str, Any]:
    """Return the fields of the contract's `Environment`, with the threads and CPUs that this process has now."""
    # In reverse order, so that of two copies of a package, the one that Python would import is kept.
    packages = {each.name.lower(): each.version for each in reversed(list(metadata.distributions())) if each.name}
    return {
        **device.describe(),
        "torch_version": str(torch.__version__),
        "torch_git": torch.version.git_version,
        "python": platform.python_version(),
        "cuda": torch.version.cuda,
        "triton": packages.get("triton") or packages.get("pytorch-triton"),
        "compiler": resources.first_output_line(os.environ.get("CXX", "g++"), "--version"),
        "cpu": _cpu_name(),
        "cores": len(resources.physical_cores()),
        "threads": torch.get_num_threads(),
        "affinity": ",".join(map(str, sorted(os.sched_getaffinity(0)))),
        "allocator": "the program's own",
        "packages": dict(sorted(packages.items())),
        "image": os.environ.get("COMPILEWATCH_IMAGE"),
        "interpreter": sys.executable,
    }


def _cpu_name() -> str:
    """Return the processor's name and vector instruction set. Virtual machines give many processors the same name."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"
