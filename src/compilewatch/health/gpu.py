"""The GPUs."""

import subprocess
from collections.abc import Iterator

from compilewatch.contract.config import Config
from compilewatch.health.finding import Finding
from compilewatch.planning.device import gpus

_FIELDS = "index,name,driver_version,utilization.gpu,clocks_throttle_reasons.hw_slowdown,persistence_mode"
_MOST_BUSY_PERCENT = 5


def check_gpus(config: Config) -> Iterator[Finding]:
    if not gpus():
        if config.device == "cuda":
            yield Finding("problem", "nvidia-smi finds no GPU", "Install NVIDIA's driver, or set device to cpu.")
        else:
            yield Finding("ok", "nvidia-smi finds no GPU, so runs use the CPU")
        return
    command = ["nvidia-smi", f"--query-gpu={_FIELDS}", "--format=csv,noheader,nounits"]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        yield Finding("warning", f"nvidia-smi failed: {answer.stdout.strip()}", "Update NVIDIA's driver.")
        return
    for line in answer.stdout.splitlines():
        index, name, driver, busy, slowed, persistent = line.split(", ")
        yield Finding("ok", f"GPU {index} is {name}, with driver {driver}")
        if busy.isdigit() and int(busy) > _MOST_BUSY_PERCENT:
            yield Finding("warning", f"GPU {index} is {busy}% busy", "End its other work, or set CUDA_VISIBLE_DEVICES.")
        if slowed == "Active":
            yield Finding("warning", f"GPU {index} is throttled", "Check its cooling and power supply.")
        if persistent == "Disabled":
            yield Finding("warning", f"GPU {index} unloads its driver between cases", "sudo nvidia-smi -pm 1")
