"""A replay compares whatever the program could tell about an object, and not only its tensors and numbers."""

import pytest

EXPECTED = {
    "array": "args[1].array is off by 1",
    "tokens": "args[1].tokens differs in 100.0% of its elements",
    "scalar": "args[1].scalar is off by 1",
    "member": "args[1].phase is 'COLD', and 'WARM' in eager",
    "function": "args[1].act is 'tanh', and 'relu' in eager",
    "dtype": "args[1].dtype is 'torch.float64', and 'torch.float32' in eager",
    "set": "the content of args[1].tags is '[2]', and '[1]' in eager",
    "order": "the list of keys of args[1].order is",
    "key": "the list of keys of args[1].cells is '[(3, 4)]', and '[(1, 2)]' in eager",
    "container": "the type of args[1].pair is 'list', and 'tuple' in eager",
    "identity": "the type of args[1].second is 'the same object as args[1].first', and 'list' in eager",
    "attribute": "args[1].empty.fresh exists only in the compiled run",
    "frozen": "args[1].weight.requires_grad is False, and True in eager",
    "generator": "the state of args[1].generator is",
    "rng": "the state of args[1].rng is",
    "numpy_rng": "the state of args[1].numpy_rng is",
    "raw": "the state of args[1].raw is",
    "attached": "output.requires_grad is True, and False in eager",
    "returns_another_class": "the type of output is 'Pair', and 'Span' in eager",
    "skips_a_draw": "it leaves Python's random generator in another state than eager does",
    "misses_an_exception": "the compiled code returns a result where eager raises ZeroDivisionError",
    "sparse": "the type of output is 'Tensor in torch.sparse_coo', and 'Tensor' in eager",
    "large_beside_a_mask": "output is off by",
    "unrounded_threshold": "output differs in 50.0% of its elements",
    "read_in_memory_order": "output has strides (1, 2), and (3, 1) in eager",
    "imports_a_library": "output is off by",
    "logs_other_numbers": "lines[0] is 'shares tensor([6., 6.])', and 'shares tensor([2., 2.])' in eager",
    "escapes_its_handler": "RuntimeError: index out of bounds. The program expects eager's IndexError",
    "meets_another_handler": "RuntimeError: index out of bounds. The program expects eager's IndexError",
    "counts_before_it_fails": "after an exception, served.requests is 0, and 1 in eager",
    "draws_after_it_fails": "after an exception, the state of served.gains is",
    "LazyAndRandom": "output is off by",
    "Shifted": "output is off by inf, and by 0 in eager. Global module hooks run once more",
    "Doubled": "output is off by 1,",
    "invalid_spread": "a distribution has no `validate_args=True`, so the compiled code returns a result",
}


@pytest.fixture(scope="module")
def details(watch, programs):
    outcome, _ = watch(f"python {programs / 'wrong_state.py'}")
    assert outcome.program.exit_code == 0, outcome.detail
    wrong = (each for each in outcome.program.findings if each.kind in ("mismatch", "error", "own_fault"))
    return {each.function: each.detail for each in wrong}


@pytest.mark.parametrize(("name", "detail"), EXPECTED.items())
def test_a_difference_is_named(details, name, detail):
    assert details[name][: len(detail)] == detail


def test_nothing_else_is_blamed_on_the_compiler(details):
    assert details.keys() == EXPECTED.keys()
