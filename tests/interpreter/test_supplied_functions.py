"""Each function that we supply to Triton's interpreter, against torch."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.runtime import interpreter

from compilewatch.engine.internals.triton_interpreter import arithmetic, memory
from compilewatch.engine.internals.triton_interpreter.as_h100 import functions_choosing_by_device
from compilewatch.engine.internals.triton_interpreter.gaps import KernelFault
from compilewatch.engine.internals.triton_interpreter.language import interpreted_language

TYPES = {
    torch.float32: tl.float32,
    torch.float64: tl.float64,
    torch.float16: tl.float16,
    torch.bfloat16: tl.bfloat16,
    torch.int32: tl.int32,
    torch.int64: tl.int64,
    torch.int8: tl.int8,
    torch.bool: tl.int1,
    torch.float8_e4m3fn: tl.float8e4nv,
    torch.float8_e5m2: tl.float8e5,
}
EDGES = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.5, 3.5, -7.25, 1e-20, 0.3, 40.0, 1e10, torch.inf, -torch.inf, torch.nan]
LIBDEVICE = arithmetic.libdevice_functions()
IN_TORCH = {
    "cyl_bessel_i0": torch.special.i0,
    "cyl_bessel_i1": torch.special.i1,
    "erfcx": torch.special.erfcx,
    "fast_tanhf": torch.tanh,
    "mul_rn": torch.mul,
    "nearbyint": torch.round,
    "rcp_rn": torch.reciprocal,
    "signbit": lambda x: x.signbit().int(),
    **{name: getattr(torch.special, f"bessel_{name}") for name in ("j0", "j1", "y0", "y1")},
}
WITH_TWO_ARGUMENTS = ("atan2", "copysign", "fmod", "hypot", "mul_rn", "nextafter", "pow")
WITH_OWN_TEST = ("fma", "ilogb", "ldexp", "llrint")


def block(tensor):
    return arithmetic.block_of(arithmetic.from_torch(tensor, TYPES[tensor.dtype]).data, TYPES[tensor.dtype])


def run(function, *args):
    with interpreted_language():
        result = function(*(block(each) if torch.is_tensor(each) else each for each in args))
    is_one = isinstance(result, tl.tensor)
    return arithmetic.to_torch(result.handle) if is_one else [arithmetic.to_torch(each.handle) for each in result]


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", [name for name in vars(LIBDEVICE) if name not in WITH_OWN_TEST])
def test_libdevice(name, dtype):
    x = torch.tensor(EDGES, dtype=dtype)
    args = torch.meshgrid(x, x, indexing="ij") if name in WITH_TWO_ARGUMENTS else [x]
    reference = IN_TORCH.get(name) or getattr(torch, name)
    expected = reference(*args)
    if expected.is_floating_point() and name != "nextafter":  # eager's own float32 can be far off at these edges
        expected = reference(*(each.double() for each in args)).to(dtype)
    last_digit = torch.finfo(dtype).eps if dtype == torch.float64 and expected.is_floating_point() else 0
    actual = run(getattr(LIBDEVICE, name), *args)
    torch.testing.assert_close(actual, expected, rtol=last_digit, atol=0, equal_nan=True)


def test_libdevice_with_integers():
    x, exponents = torch.tensor([0.75, -8.0, 2.5, 3e9]), torch.tensor([3, -2, 0, -20], dtype=torch.int32)
    assert_same(run(LIBDEVICE.ldexp, x, exponents), torch.ldexp(x, exponents))
    assert_same(run(LIBDEVICE.llrint, x), x.round().long())
    assert_same(run(LIBDEVICE.ilogb, x), x.abs().log2().floor().int())
    assert run(LIBDEVICE.ilogb, torch.tensor([0.0, torch.inf])).tolist() == [-(2**31), 2**31 - 1]


@pytest.mark.parametrize("fma", [LIBDEVICE.fma, lambda *args: tl.fma(*args)])
def test_fma_rounds_once(fma):
    x = torch.rand(64) + 1
    assert_same(run(fma, x, x, -(x * x)), (x.double() * x.double() - (x * x).double()).float())


def test_every_function_of_libdevice_that_inductor_names_is_supplied():
    folder = Path(torch.__file__).parent / "_inductor"
    files = ["codegen/triton.py", "codegen/common.py", "runtime/triton_helpers.py"]
    called = {name for file in files for name in re.findall(r"libdevice\.(\w+)\(", (folder / file).read_text())}
    assert len(called) > 40 and called - set(vars(LIBDEVICE)) == set()


def test_this_torch_has_every_function_that_is_made_to_take_its_gpu_branch():
    assert [name for name, function in functions_choosing_by_device().items() if not function] == []


@pytest.mark.parametrize("target", [torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e5m2])
@pytest.mark.parametrize("source", [torch.float32, torch.bfloat16, torch.float16])
def test_a_cast_rounds_as_torch_does(source, target):
    x = (torch.randn(1024) * 30).to(source)
    assert_same(run(lambda x: x.to(TYPES[target]).to(tl.float32), x), x.to(target).float())


def test_casts_between_bfloat16_and_integers_and_to_float8_beyond_its_range():
    x = torch.tensor([-3.75, 0.0, 300.0, 1000.0])
    assert_same(run(lambda x: x.to(tl.int32), x.bfloat16()), x.int())
    assert_same(run(lambda x: x.to(tl.bfloat16), x.int()), x.int().bfloat16())
    assert run(lambda x: x.to(tl.float8e4nv), x).float()[-1] == torch.finfo(torch.float8_e4m3fn).max


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_arithmetic(dtype):
    x, y = torch.randn(2, 64).to(dtype)
    expressions = lambda x, y: [x + y, x * y, x - y, x < y, -x]  # noqa: E731
    assert_same(run(expressions, x, y), expressions(x, y))
    assert_same(run(lambda: tl.full([1], 0.3, TYPES[dtype])), torch.tensor([0.3]).to(dtype))
    torch.testing.assert_close(run(lambda x: tl.erf(x), x.float()), x.float().erf())
    a = torch.randn(16, 16).to(dtype)
    torch.testing.assert_close(run(lambda a: tl.dot(a, a), a), a.float() @ a.float())


def test_shifts_bits_and_nan():
    x, flags = torch.tensor([-128, -7, 5, 127], dtype=torch.int8), torch.tensor([False, False, True, True])
    assert_same(run(lambda x: x >> 2, x), x >> 2)
    assert_same(run(lambda a, b: a + b, flags, flags.roll(1)), flags ^ flags.roll(1))
    a, b = torch.tensor([torch.nan, 1.0]), torch.tensor([2.0, 3.0])
    assert_same(run(lambda a, b: [tl.minimum(a, b), tl.maximum(a, b)], a, b), [a.fmin(b), a.fmax(b)])


@triton.jit
def logic(a, b, FLAG: tl.constexpr):
    negated = not a
    return negated, a and b, a or b, FLAG and b


def test_not_and_or_apply_to_each_element():
    a, b = torch.tensor([False, False, True, True]), torch.tensor([False, True, False, True])
    assert_same(run(logic, a, b, True), [~a, a & b, a | b, b])


@triton.jit
def affine(scale, offset, next_scale, next_offset):
    return scale * next_scale, offset * next_scale + next_offset


@triton.jit
def branching(a, b):
    return a if a > b else b


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_reductions_and_scans(axis):
    x = torch.randint(-9, 9, (8, 16), dtype=torch.int32)
    assert_same(run(lambda x: tl.sum(x, axis, keep_dims=True), x), x.sum(axis, keepdim=True).int())
    assert_same(run(lambda x: tl.argmax(x, axis), x), x.argmax(axis).int())
    assert_same(run(lambda x: tl.max(x), x), x.max()[None])
    assert_same(run(lambda x: tl.cumsum(x, axis, reverse=True), x), x.flip(axis).cumsum(axis).flip(axis).int())
    # This one is not commutative: it is a linear recurrence with the factor 2.
    offsets = run(lambda a, b: tl.associative_scan((a, b), axis, affine), torch.full_like(x, 2), x)[1]
    length = x.shape[axis]
    weights = torch.tensor([[2 ** (i - j) if j <= i else 0 for j in range(length)] for i in range(length)])
    assert_same(offsets.movedim(axis, 0), (weights @ x.long().movedim(axis, 0)).int())


def test_a_branch_on_a_whole_block_is_refused():
    with pytest.raises(NotImplementedError):
        run(lambda x: tl.reduce(x, 0, branching), torch.randn(8))


def access(tensor, function, *args):
    pointer = arithmetic.block_of(np.array([tensor.data_ptr()], np.uint64), tl.pointer_type(TYPES[tensor.dtype]))
    with memory.within_arguments([tensor]):
        return run(lambda *blocks: function(pointer, *blocks), *args)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_atomic_additions_to_one_address(dtype):
    totals, places, values = torch.zeros(4, dtype=dtype), torch.randint(4, (16,)), torch.randint(9, (16,)).to(dtype)
    access(totals, lambda pointer, places, values: tl.atomic_add(pointer + places, values), places, values)
    assert_same(totals, torch.zeros(4, dtype=dtype).index_add(0, places, values))


def test_nothing_outside_the_arguments_is_touched():
    x, places = torch.ones(4), torch.tensor([0, 3, 4, 1 << 40])
    assert_same(access(x, lambda p, i: tl.load(p + i), places), torch.tensor([1, 1, torch.nan, torch.nan]))
    access(x, lambda p, i: [tl.store(p + i, 2.0, i < 4), i][1], places)
    assert x.tolist() == [2, 1, 1, 2]
    for write in (lambda p, i: tl.store(p + i, 2.0), lambda p, i: tl.atomic_add(p + i, 2.0)):
        with pytest.raises(KernelFault, match="writes outside"):
            access(x, write, places)
    with pytest.raises(KernelFault, match="too large"):
        run(lambda i: tl.device_assert(i < 4, "too large"), places)


def test_triton_is_left_as_it_was():
    before = [dict(vars(each)) for each in (tl, tl.core, tl.tensor, interpreter.interpreter_builder)]
    run(lambda x: x + 1, torch.ones(2))
    assert [dict(vars(each)) for each in (tl, tl.core, tl.tensor, interpreter.interpreter_builder)] == before
    assert not triton.knobs.runtime.interpret
