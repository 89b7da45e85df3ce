"""Compile each of Inductor's kernels for an H100, and launch it in the interpreter."""

import copy
import itertools
import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch._inductor.runtime.hints import TRITON_MAX_BLOCK
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime import interpreter

from compilewatch.engine.internals.triton_interpreter.arithmetic import block_of, from_torch, torch_dtype_of
from compilewatch.engine.internals.triton_interpreter.gaps import InterpreterGap, KernelFault
from compilewatch.engine.internals.triton_interpreter.language import interpreted_language
from compilewatch.engine.internals.triton_interpreter.memory import within_arguments

_SHARED_MEMORY_BYTES = 227 * 1024  # what one program can have on an H100
_FEW_PROGRAMS = 8
_MOST_BLOCK_ELEMENTS = 1 << 17


def compile_for_h100(kernel: Any, *_: Any, **__: Any) -> None:
    """Raise what Triton would raise on the GPU. The first configuration that fits is the one that is interpreted."""
    if hasattr(kernel, "interpreted_config"):
        return
    for launch_config in kernel.configs:
        meta = kernel._create_compile_meta(launch_config)
        source = ASTSource(kernel.fn, meta["signature"], meta["constants"], meta["configs"][0])
        options = kernel._create_compile_options(launch_config, meta)
        try:
            binary = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=options)
        except OSError as error:
            raise InterpreterGap(f"Triton's compiler cannot run on this machine ({error})") from error
        if binary.metadata.shared <= _SHARED_MEMORY_BYTES:
            kernel.interpreted_config = launch_config
            return
    raise KernelFault(
        f"{kernel.fn.__name__} needs {binary.metadata.shared} bytes of shared memory, more than an H100 has"
    )


def launch_interpreted(kernel: Any, *args: Any, **_: Any) -> None:
    """Run the kernel's programs one after another. Triton has compiled it, so any error of Python's is our own."""
    compile_for_h100(kernel)  # Inductor may leave that until the first launch
    name = kernel.inductor_meta.get("kernel_name", kernel.fn.__name__)
    try:
        if kernel.triton_meta.get("launch_cooperative_grid"):
            raise NotImplementedError("its programs wait for each other")
        launch_config = _with_fewer_programs(kernel, args)
        args, grid = kernel._interpret_args_grid(args, launch_config)
        arguments = _kernel_arguments(kernel, args, launch_config)
        builder = interpreter.interpreter_builder
        with interpreted_language(), within_arguments(args):
            builder.set_grid_dim(*grid)
            for z, y, x in itertools.product(*map(range, reversed(grid))):
                builder.set_grid_idx(x, y, z)
                kernel.fn(**arguments)
    except KernelFault as fault:
        raise KernelFault(f"{name} {fault}") from None
    except MemoryError:
        raise
    except Exception as error:
        raise InterpreterGap(f"Triton's interpreter cannot run {name} ({type(error).__name__}: {error})") from error


def _with_fewer_programs(kernel: Any, args: tuple[Any, ...]) -> Any:
    """Return the configuration with larger blocks, since each program costs milliseconds whatever its size.

    A launch of a few programs is left as it is. At least two remain, so that one can spoil what another reads.
    """
    launch_config = copy.copy(kernel.interpreted_config)
    blocks = launch_config.kwargs = dict(launch_config.kwargs)
    has_plain_grid = kernel.inductor_meta.get("grid_type") in ("Grid1D", "Grid2D", "Grid2DWithYZOverflow", "Grid3D")
    if not has_plain_grid or math.prod(kernel._interpret_args_grid(args, launch_config)[1]) <= _FEW_PROGRAMS:
        return launch_config
    hints, given = kernel.size_hints or {}, dict(zip(kernel.fn.arg_names, args, strict=False))
    reduced = math.prod(blocks.get(f"{axis.upper()}BLOCK", size) for axis, size in hints.items() if axis[0] == "r")
    for index, axis in enumerate("XYZ"):
        while (key := f"{axis}BLOCK") in blocks:
            grid = kernel._interpret_args_grid(args, launch_config)[1]
            elements = reduced * math.prod(blocks.get(f"{each}BLOCK", 1) for each in "XYZ")
            # Inductor leaves the mask out if its own largest block divides the length.
            length = given[f"{axis.lower()}numel"]
            lacks_mask = length % TRITON_MAX_BLOCK[axis] == 0 and length % (2 * blocks[key]) != 0
            if grid[index] < 2 or math.prod(grid) < 3 or elements >= _MOST_BLOCK_ELEMENTS or lacks_mask:
                break
            blocks[key] *= 2
    return launch_config


def _kernel_arguments(kernel: Any, args: tuple[Any, ...], launch_config: Any) -> dict[str, Any]:
    """Give each argument the type in the kernel's signature, and not that of its value, as a real launch does."""
    constants = kernel.triton_meta["constants"] | launch_config.kwargs
    passed = [each.name for each in kernel.fn.params if not each.is_constexpr]
    arguments = {name: value for name, value in constants.items() if name in kernel.fn.arg_names}
    for name, value in zip(passed, args, strict=True):
        if name not in arguments:
            dtype = tl.str_to_ty(kernel.triton_meta["signature"][name], None)
            if dtype.is_ptr():
                data = torch.tensor([value.data_ptr()], dtype=torch.uint64, device="cpu").numpy()
            else:
                data = from_torch(torch.tensor([value], dtype=torch_dtype_of(dtype), device="cpu"), dtype).data
            arguments[name] = block_of(data, dtype, is_scalar=True)
    return arguments
