"""The rule for one tensor, over types, sizes and scales."""

import math

import pytest
import torch
from generating import seeded
from hypothesis import given
from hypothesis import strategies as st

from compilewatch.engine.checking.error_norms import error_norms
from compilewatch.engine.checking.tensor_comparison import TensorComparison

# The powers of two by which each type can scale normal values without losing any digit that matters.
RANGES = {torch.float64: 900, torch.float32: 90, torch.bfloat16: 90, torch.float16: 6}
NONFINITE = [math.nan, math.inf, -math.inf]


@st.composite
def results(draw):
    """Eager's, and the float64 run's that it is a rounding of."""
    dtype = draw(st.sampled_from(list(RANGES)))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 999)))
    exact = torch.randn(draw(st.sampled_from([(), (2,), (7, 3), (50, 41)])), generator=generator, dtype=torch.float64)
    exact = (exact + exact.sign() / 10) * 2.0 ** draw(st.integers(-RANGES[dtype], RANGES[dtype]))
    return exact.to(dtype), exact


def fault(eager, compiled, exact):
    return TensorComparison(eager, compiled, float64=exact).fault()


def with_element(tensor, place, value):
    (changed := tensor.clone()).view(-1)[place % tensor.numel()] = value
    return changed


@seeded
@given(results(), st.integers(0, 9999), st.sampled_from([0, *NONFINITE]), st.booleans())
def test_a_tensor_agrees_with_itself(pair, place, value, has_float64):
    eager, exact = (with_element(each, place, value) for each in pair)
    assert fault(eager, eager.clone(), exact if has_float64 else None) is None


@seeded
@given(results(), st.booleans())
def test_rounding_the_other_way_is_no_fault(pair, has_float64):
    eager, exact = pair
    other = torch.nextafter(eager, torch.where(exact > eager, math.inf, -math.inf).to(eager.dtype))
    assert fault(eager, other, exact if has_float64 else None) is None


@seeded
@given(results(), st.sampled_from([0, -1, 0.9, 1.1, 2]), st.booleans())
def test_a_wrong_scale_is_a_fault(pair, factor, has_float64):
    eager, exact = pair
    assert fault(eager, eager * factor, exact if has_float64 else None) == "values"


@seeded
@given(results(), st.integers(0, 9999))
def test_one_element_that_is_far_off_is_a_fault(pair, place):
    eager, exact = pair
    wrong = eager.view(-1)[place % eager.numel()] + eager.abs().max() / 4
    assert fault(eager, with_element(eager, place, wrong), exact) == "values"


@seeded
@given(results(), st.integers(0, 9999), st.permutations([0, *NONFINITE]))
def test_nan_and_each_infinity_must_match(pair, place, values):
    eager, exact = (with_element(each, place, values[0]) for each in pair)
    assert fault(eager, with_element(eager, place, values[1]), exact) == "nonfinite"


@seeded
@given(st.lists(st.integers(-(2**62), 2**62), min_size=1, max_size=9), st.integers(0, 9))
def test_integers_must_be_equal(values, place):
    eager = torch.tensor(values)
    assert fault(eager, eager.clone(), None) is None
    assert fault(eager, with_element(eager, place, values[place % len(values)] + 1), None) == "values"


@seeded
@given(results(), st.floats(1e-6, 10))
def test_the_error_is_the_same_at_any_scale(pair, share):
    _, exact = pair
    found = error_norms(exact * (1 + share), exact)
    assert (found.relative, found.bias / found.rms) == pytest.approx((share, 1))


@pytest.mark.parametrize(("in_eager", "expected"), [(0, "nonfinite"), (65504, None)])
def test_float64_excuses_an_overflow_only_if_eager_is_near_it(in_eager, expected):
    """A model may zero what overflows in float16. Compiled code tests a wider value, which overflows when stored."""
    eager, exact = torch.tensor([1, in_eager]).half(), torch.tensor([1, 65530]).double()
    assert fault(eager, exact.half(), exact) == expected
