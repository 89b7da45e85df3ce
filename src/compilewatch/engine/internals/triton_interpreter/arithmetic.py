"""The operations that Triton's interpreter lacks, or computes otherwise than a GPU does."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter

from compilewatch.engine.internals.triton_interpreter.gaps import KernelFault

# numpy has no such types. The interpreter keeps their bits in integers, and would compute with those.
_EMULATED = {"bf16": torch.bfloat16, "fp8e4nv": torch.float8_e4m3fn, "fp8e5": torch.float8_e5m2}
_NAMED_AS_IN_TORCH = """acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp exp2 expm1
floor fmod hypot lgamma log log10 log1p log2 pow rsqrt sin sinh sqrt tan tanh trunc"""


def is_emulated(dtype: Any) -> bool:
    return dtype.scalar.name in _EMULATED


def torch_dtype_of(dtype: Any) -> torch.dtype:
    return _EMULATED.get(dtype.name) or torch.from_numpy(np.empty(0, interpreter._get_np_dtype(dtype))).dtype


def to_torch(handle: Any) -> torch.Tensor:
    tensor = torch.from_numpy(np.array(handle.data))
    return tensor.view(_EMULATED[handle.dtype.scalar.name]) if is_emulated(handle.dtype) else tensor


def from_torch(tensor: torch.Tensor, dtype: Any) -> Any:
    """Round a tensor to one of Triton's types, and return the interpreter's handle for it."""
    if dtype.is_fp8():  # a GPU's conversion saturates
        limit = torch.finfo(_EMULATED[dtype.name]).max
        tensor = tensor.float().clamp(-limit, limit)
    tensor = tensor.to(torch_dtype_of(dtype))
    if is_emulated(dtype):
        tensor = tensor.view(torch.uint8 if dtype.is_fp8() else torch.uint16)
    return interpreter.TensorHandle(tensor.numpy(), dtype)


def block_of(data: Any, dtype: Any, *, is_scalar: bool = False) -> Any:
    """Return a kernel's value. The interpreter keeps a scalar in an array of one element."""
    if is_scalar or not data.shape:
        return tl.tensor(interpreter.TensorHandle(data.reshape(1), dtype), dtype)
    return tl.tensor(interpreter.TensorHandle(data, dtype), tl.block_type(dtype, list(data.shape)))


def _widened(handle: Any) -> Any:
    return to_torch(handle).float().numpy() if is_emulated(handle.dtype) else handle.data


def _narrowed(data: Any, dtype: Any) -> Any:
    if is_emulated(dtype):
        return from_torch(torch.from_numpy(np.array(data)), dtype)
    return interpreter.TensorHandle(data.astype(interpreter._get_np_dtype(dtype), copy=False), dtype)


def _cast(source: Any, target: Any, *_: Any) -> Any:
    """The interpreter truncates to bfloat16, where a GPU rounds."""
    return _narrowed(_widened(source), target.scalar)


def _cast_with_rounding(source: Any, target: Any, rounding: Any) -> Any:
    if rounding == interpreter._ir.ROUNDING_MODE.RTZ:
        raise NotImplementedError("rounding towards zero")
    return _cast(source, target)


def _binary(left: Any, right: Any, operation: Any) -> Any:
    if left.data.dtype == bool and operation in (np.add, np.subtract):  # integers of one bit wrap around
        operation = np.not_equal
    result = operation(_widened(left), _widened(right))
    return _narrowed(result, tl.int1 if result.dtype == bool else left.dtype.scalar)


def _unary(value: Any, operation: Any) -> Any:
    return _narrowed(operation(_widened(value)), value.dtype.scalar)


def _shift_signed(left: Any, right: Any) -> Any:
    signed = f"int{8 * left.data.itemsize}"
    return _narrowed(left.data.astype(signed) >> right.data.astype(signed), left.dtype.scalar)


def _fma(x: torch.Tensor, y: torch.Tensor, z: torch.Tensor) -> torch.Tensor:
    """Round only once, as nearly as the CPU's widest type allows."""
    wide: Any = np.longdouble if z.dtype == torch.float64 else np.float64
    a, b, c = (each.double().numpy().astype(wide, copy=False) for each in (x, y, z))
    return torch.from_numpy((a * b + c).astype(np.float64, copy=False))


def _dot(a: Any, b: Any, total: Any, *_: Any) -> Any:
    return _narrowed(np.matmul(_widened(a), _widened(b), dtype=total.data.dtype) + total.data, total.dtype.scalar)


def _device_assert(condition: Any, message: str) -> None:
    if not condition.data.all():
        raise KernelFault(f"fails its assertion: {message}")


def _on_handles(compute: Callable[..., torch.Tensor]) -> Callable[..., Any]:
    return lambda *handles: from_torch(compute(*map(to_torch, handles)), handles[0].dtype.scalar)


def builder_methods() -> dict[str, Any]:
    """Return what replaces the methods of the interpreter's builder, which does a kernel's arithmetic."""
    return {
        "cast_impl": _cast,
        "create_fp_to_fp": _cast_with_rounding,
        "binary_op": _binary,
        "unary_op": _unary,
        "get_bf16": lambda value: _narrowed(np.array([value], np.float32), tl.bfloat16),
        "create_ashr": _shift_signed,
        "create_minnumf": lambda left, right: _binary(left, right, np.fmin),
        "create_maxnumf": lambda left, right: _binary(left, right, np.fmax),
        "create_fma": _on_handles(_fma),
        "create_erf": _on_handles(torch.erf),
        "create_dot": _dot,
        "create_assert": _device_assert,
        # As Inductor compiles: its bounds checks are on, and integers may overflow.
        "options": interpreter.InterpreterOptions(debug=True, sanitize_overflow=False),
    }


def _ilogb(x: torch.Tensor) -> torch.Tensor:
    limits = torch.iinfo(torch.int32)
    exponent = torch.where(x.isinf(), limits.max, torch.frexp(x).exponent - 1)
    return torch.where((x == 0) | x.isnan(), limits.min, exponent)


def _in_float64(compute: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """So that the result is rounded correctly, and does not share an error of eager's on this CPU."""
    return lambda *args: compute(*(each.double() for each in args))


def _call_libdevice(compute: Callable[..., torch.Tensor], dtype: Any, *args: Any) -> Any:
    blocks = [interpreter.interpreter_semantic.to_tensor(each) for each in args]
    result = from_torch(compute(*(to_torch(each.handle) for each in blocks)), dtype or blocks[0].dtype)
    return block_of(result.data, result.dtype, is_scalar=not any(each.type.is_block() for each in blocks))


@functools.cache
def libdevice_functions() -> SimpleNamespace:
    """Return the functions of NVIDIA's math library that Inductor calls. The interpreter has none of them."""
    rounded = {name: getattr(torch, name) for name in _NAMED_AS_IN_TORCH.split()} | {
        "cyl_bessel_i0": torch.special.i0,
        "cyl_bessel_i1": torch.special.i1,
        "erfcx": torch.special.erfcx,
        "fast_tanhf": torch.tanh,
        "j0": torch.special.bessel_j0,
        "j1": torch.special.bessel_j1,
        "y0": torch.special.bessel_y0,
        "y1": torch.special.bessel_y1,
        "nearbyint": torch.round,
    }
    # Each with the type of its result, if that is not the type of its first argument.
    functions: dict[str, tuple[Any, Any]] = {name: (_in_float64(each), None) for name, each in rounded.items()} | {
        "fma": (_fma, None),
        "ldexp": (lambda x, exponent: torch.from_numpy(np.ldexp(x.numpy(), exponent.numpy())), None),
        "mul_rn": (torch.mul, None),
        "nextafter": (torch.nextafter, None),
        "rcp_rn": (torch.reciprocal, None),
        "ilogb": (_ilogb, tl.int32),
        "isinf": (torch.isinf, tl.int1),
        "isnan": (torch.isnan, tl.int1),
        "llrint": (torch.round, tl.int64),
        "signbit": (torch.signbit, tl.int32),
    }
    return SimpleNamespace(**{name: functools.partial(_call_libdevice, *each) for name, each in functions.items()})
