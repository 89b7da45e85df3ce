"""An NVIDIA GPU."""

import re
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity

from compilewatch.engine.devices import Device
from compilewatch.engine.process.resources import first_output_line
from compilewatch.engine.tensors import Function

_TF32_EPS = 2**-10
_MATMUL = r"mm$|linear|attention"  # a compiler may turn attention into matrix products
# NVML's bits for the reasons of a lowered clock. Idling and the power cap are normal, so they are left out.
_THROTTLES = {0x08: "hardware slowdown", 0x20: "software thermal", 0x40: "hardware thermal", 0x80: "power brake"}


class Cuda(Device):
    torch_device = "cuda"
    is_accelerator = True
    profiler_activities = (ProfilerActivity.CPU, ProfilerActivity.CUDA)

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def timer(self, function: Function, calls: int) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        self.synchronize()
        start.record()
        for _ in range(calls):
            function()
        end.record()
        self.synchronize()
        return max(float(start.elapsed_time(end)), 1e-6) / calls  # never 0, because times are divided

    def peak_memory(self, function: Function, *, is_compiled: bool) -> int:
        self.synchronize()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function()
        self.synchronize()
        # A CUDA graph replays into a private pool of memory, without asking the allocator.
        pools = [each["total_size"] for each in torch.cuda.memory_snapshot() if any(each["segment_pool_id"])]
        return torch.cuda.max_memory_allocated() - before + (sum(pools) if is_compiled else 0)

    def rng_state(self) -> object:
        return torch.get_rng_state().tolist(), torch.cuda.get_rng_state().tolist()

    def describe(self) -> dict[str, Any]:
        driver = first_output_line("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
        return {"gpu": torch.cuda.get_device_name(), "driver": driver}

    def cache_bytes(self, cpus: list[int]) -> int | None:
        return int(torch.cuda.get_device_properties().L2_cache_size)

    def unavailable_reason(self) -> str | None:
        try:
            torch.cuda.init()  # `is_available` only asks NVML here, which lists a GPU even if its driver is too old
        except (RuntimeError, AssertionError) as error:
            build = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
            advice = "Update NVIDIA's driver, or choose a build of torch that it supports."
            return f"torch {torch.__version__}, built {build}, cannot use the GPU. {advice} It says: {error}"
        return None

    def cpp_wrapper_problem(self) -> str | None:
        from torch.utils.cpp_extension import CUDA_HOME

        if CUDA_HOME and Path(CUDA_HOME, "include").is_dir():
            return None
        return "this variant needs the CUDA toolkit. Install it and set CUDA_HOME, or use a base image that has it."

    def autocast_dtype(self) -> torch.dtype:
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16

    def mark_step(self) -> None:
        torch.compiler.cudagraph_mark_step_begin()

    def reduced_precision(self, operator: str, result: torch.Tensor) -> float | None:
        if result.device.type != self.torch_device or result.dtype != torch.float32:
            return None
        # The older flags, such as `allow_tf32`, raise once a model has set one of these. Setting them updates these.
        backends: Any = torch.backends
        settings = [(_MATMUL, backends.cuda.matmul), ("conv", backends.cudnn.conv), ("rnn", backends.cudnn.rnn)]
        may_use_tf32 = any(re.search(name, operator) and each.fp32_precision == "tf32" for name, each in settings)
        return _TF32_EPS if may_use_tf32 else None

    def clock_state(self) -> dict[str, Any]:
        query = ["--query-gpu=clocks.sm,clocks_throttle_reasons.active", "--format=csv,noheader,nounits"]
        answer = first_output_line("nvidia-smi", f"--id=GPU-{torch.cuda.get_device_properties().uuid}", *query)
        try:
            clock, reasons = (answer or "").split(",")
            throttles = [name for bit, name in _THROTTLES.items() if int(reasons, 16) & bit]
            return {"gpu_clock_mhz": float(clock), "gpu_throttle": ", ".join(throttles) or None}
        except ValueError:
            return {}
