"""Make Inductor decide for CPU tensors as it does for those of an H100."""

import contextlib
import dis
import functools
import importlib
import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo.device_interface import CpuInterface
from torch._inductor.graph import GraphLowering
from torch._inductor.runtime import triton_helpers
from torch._inductor.runtime.hints import DeviceProperties

_H100 = {
    "type": "cuda",
    "index": 0,
    "multi_processor_count": 132,
    "cc": 90,
    "major": 9,
    "regs_per_multiprocessor": 65536,
    "max_threads_per_multi_processor": 2048,
    "max_threads_per_block": 1024,
    "warp_size": 32,
}
_INDUCTOR_SETTINGS = {
    "cpu_backend": "triton",
    "disable_padding_cpu": False,
    "compile_threads": 1,  # a worker process would not have our patches
    # Nothing that is made here may reach a compile outside the interpreter.
    "fx_graph_cache": False,
    "fx_graph_remote_cache": False,
    "autotune_local_cache": False,
    "autotune_remote_cache": False,
}
# The functions that choose a decomposition, a lowering or a fusion by the device, in each module of torch._inductor.
# Those that allocate, launch or time something are not here. A version of torch may lack some.
_CHOOSING_BY_DEVICE = {
    "decomposition": "addmm bmm mm convolution_backward",
    "fx_passes.post_grad": """should_prefer_unfused_addmm should_prefer_unfused_baddbmm prepare_softmax_extra_check
        reuse_dtype_conversions _is_addcdiv_fma_eligible""",
    "lowering": "cat _pad_as_cat div_prim use_two_step_variance addcmul addcdiv index_put_impl_",
    "ir": "is_cpu Reduction.create ArgReduction.create ComputedBuffer.simplify_and_reorder",
    "scheduler": """_is_gpu_triton_backend MixOrderReduction.can_fuse BaseSchedulerNode.is_cpu BaseSchedulerNode.is_gpu
        SchedulerNode._compute_attrs""",
    "utils": "use_scatter_fallback",
    "codegen.triton": "TritonOverrides._can_use_4x_random",
}
_AS_IF_CUDA = {"cuda": "cpu", "cpu": "no device"}


@contextlib.contextmanager
def deciding_as_for_h100() -> Iterator[None]:
    properties = DeviceProperties(**_H100)  # type: ignore[arg-type]
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch._inductor.config.patch(_INDUCTOR_SETTINGS))
        stack.enter_context(torch._functorch.config.patch(enable_autograd_cache=False))
        for owner, name, value in [
            (DeviceProperties, "create", staticmethod(lambda device: properties)),
            # On a CPU, convolutions always get the channels-last layout, and a tensor with no dimensions is a number.
            (torch._inductor.graph, "SUPPORTED_MKLDNN_DEVICES", ()),
            (GraphLowering, "is_unspec_arg", lambda graph, name: False),
            # These ask for a driver. The hash is in each kernel's source, which so never equals a real GPU's.
            (torch.utils._triton, "triton_hash_with_backend", lambda: "interpreter"),
            (CpuInterface, "raise_if_triton_unavailable", staticmethod(lambda device=None: None)),
            (triton_helpers, "set_driver_to_cpu", lambda: None),
            (triton_helpers, "set_driver_to_gpu", lambda: None),
        ]:
            stack.enter_context(patch.object(owner, name, value))
        for function in functions_choosing_by_device().values():
            if function:
                stack.enter_context(_taking_gpu_branches(function))
        yield


def functions_choosing_by_device() -> dict[str, Any]:
    """Return each function by its name, or None for one that this version of torch lacks."""
    found = {}
    for module, names in _CHOOSING_BY_DEVICE.items():
        for name in names.split():
            owner: Any = importlib.import_module(f"torch._inductor.{module}")
            function = functools.reduce(lambda outer, part: getattr(outer, part, None), name.split("."), owner)
            found[f"{module}.{name}"] = inspect.unwrap(getattr(function, "__func__", function))
    return found


@contextlib.contextmanager
def _taking_gpu_branches(function: Any) -> Iterator[None]:
    """Make one function read "cuda" as "cpu", and take the CPU for a GPU. Its callers and callees do not change."""
    code = function.__code__
    function.__globals__["is_gpu_or_cpu"] = lambda device_type: device_type in ("cpu", "cuda")
    function.__code__ = _with_devices_swapped(code)
    try:
        yield
    finally:
        function.__code__ = code


def _with_devices_swapped(constant: Any) -> Any:
    if isinstance(constant, CodeType):
        names = constant.co_names
        if "is_gpu" not in _attributes_read_by(constant):
            names = tuple("is_gpu_or_cpu" if name == "is_gpu" else name for name in names)
        return constant.replace(co_consts=_with_devices_swapped(constant.co_consts), co_names=names)
    if isinstance(constant, tuple | frozenset):
        return type(constant)(map(_with_devices_swapped, constant))
    return _AS_IF_CUDA.get(constant, constant) if isinstance(constant, str) else constant


def _attributes_read_by(code: CodeType) -> set[str]:
    return {each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_ATTR", "LOAD_METHOD")}
