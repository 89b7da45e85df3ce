"""The kernels on a GPU. Liger and QuACK are checked if they are installed."""

import pytest
import torch

from compilewatch.contract.config import Config
from compilewatch.contract.job import Job
from compilewatch.engine.devices import get_device
from compilewatch.engine.process.phases import Aborted
from compilewatch.planning.kernels import kernel_cases
from compilewatch.stages.microbench import bandwidth
from compilewatch.stages.microbench.check import check_kernel
from compilewatch.stages.microbench.kernel import LoadedKernel

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]

CASES = {case.model: case for case in kernel_cases(Config(), "cuda", ["kernels"])}


@pytest.mark.parametrize("backend", ["eager", "compiled", "liger", "quack"])
def test_each_backend_passes(backend, tmp_path):
    for name, case in CASES.items():
        if case.variant == backend and case.parameters["shape"] in ([32768, 4096], [4099, 1023]):
            torch.compiler.reset()
            try:
                kernel = LoadedKernel(case, get_device("cuda"))
            except Aborted as failure:
                pytest.skip(str(failure))
            outcome = check_kernel(kernel, kernel.implementation(tmp_path))
            assert outcome.status == "pass", f"{name}: {outcome.detail}"


def test_an_all_zero_softmax_fails_at_the_largest_shape():
    kernel = LoadedKernel(CASES["softmax/8192x262144/bfloat16/random/eager"], get_device("cuda"))
    assert check_kernel(kernel, torch.zeros_like).status == "mismatch"


def test_the_gpu_reports_its_cache_and_bandwidth(tmp_path):
    folders = dict.fromkeys(["output", "artifacts", "scratch", "toolchain", "locks"], tmp_path)
    job = Job(stage="microbench", device="cuda", **folders)
    assert get_device("cuda").cache_bytes([]) >= 1 << 20
    assert 10 < bandwidth.copy_gb_per_s(job) < 50_000
