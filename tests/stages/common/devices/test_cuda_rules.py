"""What can be checked of the CUDA path with the real torch and no GPU."""

import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from torch._dynamo.utils import dynamo_timed

from compilewatch.contract.job import Job
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.devices import get_device
from compilewatch.engine.process import device_lock
from compilewatch.engine.process.phases import is_out_of_memory
from compilewatch.engine.variant import Variant
from compilewatch.stages.isolation import placement
from compilewatch.stages.performance import _copies_exactly
from compilewatch.stages.shared.recorder import CompileRecorder


def job_in(folder, **fields):
    return Job(**dict.fromkeys(["output", "artifacts", "scratch", "toolchain", "locks"], folder), **fields)


@pytest.mark.skipif(shutil.which("nvidia-smi"), reason="needs a machine on which CUDA cannot start")
def test_a_gpu_that_nvml_lists_but_cuda_cannot_use_is_a_driver_problem(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert "Update NVIDIA's driver" in get_device("cuda").unavailable_reason()


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("", "convolution"),
        ("torch.set_float32_matmul_precision('high')", "addmm convolution"),
        ("torch.backends.cuda.matmul.allow_tf32 = True; torch.backends.cudnn.allow_tf32 = False", "addmm"),
        ("torch.backends.cuda.matmul.fp32_precision = 'tf32'", "addmm convolution"),
        ("torch.backends.cudnn.conv.fp32_precision = 'ieee'", ""),
    ],
)
def test_tf32_is_found_however_the_model_set_it(setting, expected):
    result = SimpleNamespace(device=torch.device("cuda"), dtype=torch.float32)
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    try:
        exec(setting)
        found = [name for name in ("addmm", "convolution", "sum") if get_device("cuda").reduced_precision(name, result)]
    finally:
        torch.set_float32_matmul_precision("highest")
        cudnn.allow_tf32, matmul.fp32_precision = True, "none"
    assert found == expected.split()


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Triton Error [CUDA]: out of memory", True),
        ("CUDA driver error: out of memory", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("out of resource: shared memory, Required: 131072, Hardware limit: 101376", False),  # the compiler's fault
    ],
)
def test_each_librarys_way_of_running_out_of_memory(message, expected):
    assert is_out_of_memory(RuntimeError(message)) == expected


def test_weights_that_are_views_of_one_buffer_are_not_timed_in_a_copy():
    rnn = torch.nn.LSTM(4, 4)
    assert _copies_exactly(rnn)
    torch.nn.utils.vector_to_parameters(torch.zeros(160), rnn.parameters())  # as `flatten_parameters` does on a GPU
    assert not _copies_exactly(rnn)


def test_autotuning_and_graph_recording_count_as_compile_time(tmp_path, monkeypatch):
    def spend(seconds, column):
        clock = iter([0, int(seconds * 1e9)])
        with monkeypatch.context() as patch:
            patch.setattr("torch._dynamo.utils.time", SimpleNamespace(time_ns=lambda: next(clock)))
            with dynamo_timed(column, dynamo_compile_column_us=column):
                pass

    recorder = CompileRecorder(Compiler(Variant(), tmp_path, lambda: None), "cold", timed=True)
    with recorder.recording():
        spend(3, "runtime_triton_autotune_time_us")
    with recorder.recording():
        spend(2, "runtime_cudagraphify_time_us")
    assert (recorder.compilation.seconds, recorder.compilation.inductor_s) == (5, 5)


TIME_BESIDE_A_POOL = """
import pathlib, sys, psutil
from torch._inductor import async_compile, config
from compilewatch.contract.job import Job
from compilewatch.stages.shared.timing import time_steps
config.compile_threads = 2
async_compile.AsyncCompile.warm_pool()
seen = [len(psutil.Process().children())]
def step():
    seen.append(len(psutil.Process().children()))
time_steps(step, step, Job.model_validate_json(sys.argv[1]), 0.01)
print(seen[0], max(seen[1:]))
"""


@pytest.mark.slow
def test_inductors_compile_workers_are_gone_before_timing(tmp_path):
    job = job_in(tmp_path, stage="performance").model_dump_json()
    assert subprocess.check_output([sys.executable, "-c", TIME_BESIDE_A_POOL, job], text=True).split() == ["1", "0"]


def test_each_gpu_has_its_own_lock(tmp_path):
    job = job_in(tmp_path, stage="performance", device="cuda", gpus=["GPU-a", "GPU-b"])
    with placement.sharing_device(job, 1), device_lock.exclusive():
        locked = {Path(each.path).stem for each in psutil.Process().open_files() if each.path.endswith(".room")}
    assert locked == {"GPU-b"}


def test_a_case_is_always_timed_on_the_same_gpu_but_checked_on_any(tmp_path):
    timed, untimed = (job_in(tmp_path, stage=s, device="cuda", gpus=["a", "b"]) for s in ("performance", "accuracy"))
    gpus = {case_id: placement.free_gpu(timed, case_id, [], 2) for case_id in map(str, range(10))}
    assert set(gpus.values()) == {0, 1}
    for case_id, gpu in gpus.items():
        assert [placement.free_gpu(timed, case_id, [busy], 2) for busy in (gpu, 1 - gpu)] == [None, gpu]
        assert placement.free_gpu(untimed, case_id, [gpu], 2) == 1 - gpu
        assert placement.free_gpu(untimed, case_id, [gpu], 1) is None
