"""The check of a backend, in this process and with nothing compiled."""

import pytest
import torch

from compilewatch.contract.config import Config
from compilewatch.engine.devices import get_device
from compilewatch.engine.process.phases import Aborted
from compilewatch.planning.kernels import kernel_cases
from compilewatch.stages.microbench import row_sampling
from compilewatch.stages.microbench.check import check_kernel
from compilewatch.stages.microbench.kernel import LoadedKernel
from compilewatch.stages.microbench.step import KernelStep


def eager_cases(device):
    return [case for case in kernel_cases(Config(), device, ["kernels"]) if case.variant == "eager"]


def resized(case, shape, **backend):
    source = case.source.model_copy(update={"options": {**case.source.options, "backend": backend}})
    return LoadedKernel(
        case.model_copy(update={"parameters": {**case.parameters, "shape": shape}, "source": source}), get_device("cpu")
    )


def kernel(name, shape=(37, 301), pattern="random", dtype="float32", **backend):
    case = next(
        each
        for each in eager_cases("cpu")
        if (each.parameters["kernel"], each.parameters["pattern"]) == (name, pattern)
    )
    return resized(case.model_copy(update={"dtype": dtype}), list(shape), **backend)


def more_exact(kernel):
    def backend(*inputs):
        return kernel.eager(*(each.double() if each.is_floating_point() else each for each in inputs)).to(
            inputs[0].dtype
        )

    return backend


def found(outcome):
    return outcome.status, outcome.accuracy.kind


class ScaledGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor):
        return tensor.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 1.1


SOFTMAX = [case for case in eager_cases("cpu") + eager_cases("cuda") if case.parameters["kernel"] == "softmax"]


@pytest.mark.parametrize("case", SOFTMAX, ids=lambda case: case.model)
def test_an_all_zero_softmax_fails_at_every_width(case):
    """The wider the row, the closer to zero the right answer is. The number of rows has no bearing on that."""
    assert found(check_kernel(resized(case, [2, case.parameters["shape"][1]]), torch.zeros_like)) == (
        "mismatch",
        "values",
    )


def test_a_naive_softmax_is_caught_only_by_large_inputs():
    def naive(x):
        return x.exp() / x.exp().sum(-1, keepdim=True)

    assert check_kernel(kernel("softmax"), naive).status == "pass"
    assert found(check_kernel(kernel("softmax", pattern="large"), naive)) == ("mismatch", "nonfinite")


def test_eager_itself_is_held_to_float64():
    softmax = kernel("softmax", pattern="large")
    softmax.eager = lambda x: x.exp() / x.exp().sum(-1, keepdim=True)
    assert found(check_kernel(softmax, softmax.eager)) == ("mismatch", "nonfinite")


@pytest.mark.parametrize("name", ["softmax", "cross_entropy", "rms_norm", "layer_norm"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_gradients_are_checked_and_other_rounding_is_allowed(name, dtype):
    both = kernel(f"{name}+backward", dtype=dtype)
    assert check_kernel(both, more_exact(both)).status == "pass"
    outcome = check_kernel(both, lambda x, *rest: both.eager(ScaledGradient.apply(x), *rest))
    assert (*found(outcome), outcome.accuracy.tensor) == ("mismatch", "gradient", "args[0].grad")


def test_a_backend_without_a_backward_pass_fails():
    assert found(check_kernel(kernel("softmax+backward"), lambda x: x.detach().softmax(-1))) == ("mismatch", "gradient")


def test_a_stale_result_fails():
    first = []

    def remembering(x):
        first.append(x.softmax(-1))
        return first[0].clone()

    outcome = check_kernel(kernel("softmax"), remembering)
    assert (outcome.status, outcome.accuracy.call) == ("mismatch", 2)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_one_lost_update_among_colliding_ones_fails(dtype):
    def lossy(table, index, updates):
        updates = updates.clone()
        updates[updates.abs().argmax()] = 0
        return table.scatter_add(0, index, updates)

    scatter = kernel("scatter_add", (65536, 1), "colliding", dtype)
    assert scatter.inputs()[1].unique().numel() == 1
    assert found(check_kernel(scatter, lossy)) == ("mismatch", "values")


def test_a_missing_float64_reference_is_reported_unless_the_results_are_integers():
    integers, softmax = kernel("scatter_add", dtype="int64"), kernel("softmax")
    softmax.eager = lambda x: x.softmax(-1) @ torch.eye(301)
    assert check_kernel(integers, integers.eager).accuracy.warning is None
    assert "does not run in float64" in check_kernel(softmax, softmax.eager).accuracy.warning


def test_another_output_type_must_be_declared():
    def float32_loss(logits, targets):
        return torch.nn.functional.cross_entropy(logits.float(), targets, reduction="none")

    plain, declared = (kernel("cross_entropy+backward", dtype="bfloat16", returns=each) for each in (None, "float32"))
    assert found(check_kernel(plain, float32_loss)) == ("mismatch", "dtype")
    assert check_kernel(declared, float32_loss).status == "pass"
    assert check_kernel(declared, lambda *inputs: float32_loss(*inputs) * 1.1).status == "mismatch"
    with pytest.raises(Aborted, match="declares float32"):
        check_kernel(declared, declared.eager)


def test_overwriting_an_input_must_be_declared():
    def overwriting(x):
        output = x.softmax(-1)
        x.zero_()
        return output

    assert found(check_kernel(kernel("softmax"), overwriting)) == ("mismatch", "mutation")
    assert check_kernel(kernel("softmax", overwrites_inputs=True), overwriting).status == "pass"


@pytest.mark.parametrize("name", ["softmax+backward", "cross_entropy+backward", "layer_norm+backward", "reduction"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_large_shape_is_checked_in_blocks_and_every_row_counts(name, dtype, monkeypatch):
    monkeypatch.setattr(row_sampling, "MAX_ELEMENTS", 5 * 301)
    large = kernel(name, dtype=dtype)

    def one_row_unwritten(*inputs):
        output = large.eager(*inputs).clone()
        output[1] = 0  # not among the rows that are compared in full
        return output

    outcome = check_kernel(large, more_exact(large))
    assert (outcome.status, outcome.accuracy.reference) == ("pass", "float64")
    assert outcome.accuracy.warning == "5 of 37 rows were compared in full, the rest by their norms"
    assert check_kernel(large, one_row_unwritten).status == "mismatch"


@pytest.mark.parametrize(
    "case",
    {each.parameters["kernel"]: each for each in eager_cases("cpu")}.values(),
    ids=lambda case: case.parameters["kernel"],
)
def test_each_kernel_passes_eagerly_and_counts_at_least_what_it_touches(case):
    small = resized(case, [min(size, 19) for size in case.parameters["shape"]])
    assert check_kernel(small, small.eager).status == "pass"
    step = KernelStep(small.eager, small.inputs(), small.backward)
    if (ideal := small.count_work("ideal_bytes", step.inputs)) is not None:
        assert step.footprint_bytes() <= ideal <= 2 * step.footprint_bytes()
