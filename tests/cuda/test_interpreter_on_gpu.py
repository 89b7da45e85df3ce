"""Triton's interpreter against the real device: the same kernels, and the same results."""

import shutil

import pytest
import torch
from triton_programs import kernel_lines, programs

from compilewatch.engine.internals import inductor, triton_interpreter

pytestmark = [pytest.mark.slow, pytest.mark.cuda, pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="no GPU")]


@pytest.fixture(scope="module", params=programs(), ids=lambda function: function.__name__)
def both(request):
    """The result and the generated code, on the GPU and then in the interpreter."""
    if reason := triton_interpreter.unavailable_reason():
        pytest.skip(reason)
    function, args = request.param, programs()[request.param]
    torch.compiler.reset()
    with inductor.generated_code() as real_sources:
        real = torch.compile(function)(*(each.cuda() for each in args)).cpu()
    torch.compiler.reset()
    with triton_interpreter.interpreting(), inductor.generated_code() as sources:
        interpreted = torch.compile(function)(*args)
    print("On the GPU:", *real_sources, "In the interpreter:", *sources, sep="\n")  # for the log of a failure
    return (real, real_sources[0]), (interpreted, sources[0])


def test_the_results_agree(both):
    (real, _), (interpreted, _) = both
    tolerance = 2e-2 if real.dtype == torch.bfloat16 else 1e-4
    torch.testing.assert_close(interpreted, real, rtol=tolerance, atol=tolerance)


def test_an_h100_gets_the_same_kernels(both):
    device = torch.cuda.get_device_properties(0)
    if (device.major, device.multi_processor_count) != (9, 132):
        pytest.skip(f"Inductor may choose other kernels for an {device.name}")
    (_, real), (_, interpreted) = both
    assert kernel_lines(interpreted) == kernel_lines(real)
