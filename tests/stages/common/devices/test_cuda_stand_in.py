"""Whole runs with `--device cuda`, against a stand-in that enforces CUDA's rules. This is not a GPU."""

import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
STAND_IN = Path(__file__).parents[3] / "support" / "cuda_stand_in"

# The kernel takes 4 ms and 30 MB eagerly, and 2 ms and 10 MB in a graph. The CPU returns from it at once.
MODEL = """
    import json, os, stand_in

    @torch.library.custom_op("test::kernel", mutates_args=())
    def kernel(x: torch.Tensor, is_compiled: bool) -> torch.Tensor:
        stand_in.launch({compiled}) if is_compiled else stand_in.launch(4, megabytes=30)
        return x.sin()

    kernel.register_fake(lambda x, is_compiled: torch.empty_like(x))

    def build():
        print(json.dumps([os.environ["CUDA_VISIBLE_DEVICES"], sorted(os.sched_getaffinity(0))]))
        return (lambda x: kernel(x, torch.compiler.is_compiling())), (torch.randn(8),)
"""
MODELS = {
    "faster": MODEL.format(compiled="2, megabytes=10"),
    "illegal_access": MODEL.format(compiled="300, error='an illegal memory access was encountered'"),
    "no_memory": MODEL.format(compiled="300, error='out of memory'"),
}
TIMING = {"min_processes": 2, "budget": 1}


@pytest.fixture(scope="module", autouse=True)
def stand_in():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(STAND_IN), prepend=":")
        patch.setenv("PYTHONPATH", str(STAND_IN), prepend=":")
        patch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
        patch.setenv("CUDA_HOME", str(STAND_IN / "missing"))
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        yield


@pytest.fixture(scope="module")
def timed(measure):
    return measure({"faster": MODELS["faster"]}, device="cuda", variants=["reduce-overhead"], timing=TIMING)


@pytest.fixture(scope="module")
def checked(measure):
    variants = {"variants": ["traced", "cpp-wrapper"], "custom_variants": {"traced": {"backend": "eager"}}}
    return measure(MODELS, device="cuda", stages=["accuracy"], jobs=2, **variants)


def test_every_stage_passes_though_each_replay_overwrites_the_last_outputs(timed):
    assert {row["stage"]: row["status"] for row in timed.rows("from results")} == dict.fromkeys(
        ["environment", "load", "coverage", "accuracy", "performance"], "pass"
    )


def test_the_time_and_memory_are_the_devices_own(timed):
    [row] = timed.rows("from speedups")
    assert min(row["eager_ms"] / 4, row["compiled_ms"] / 2) > 0.999  # a busy machine can only add to them
    assert (round(row["eager_peak_mb"]), round(row["compiled_peak_mb"])) == (30, 10 + 20)  # with the graphs' pool


def test_the_gpu_and_its_clock_are_recorded(timed):
    assert timed.rows("select device, gpu, driver from runs") == [
        {"device": "cuda", "gpu": "Stand-in", "driver": "580.1"}
    ]
    assert timed.rows("select distinct gpu_clock_mhz from samples") == [{"gpu_clock_mhz": 1980}]


def test_an_error_that_shows_only_on_synchronizing_is_the_compilers_and_poisons_no_other_case(checked):
    rows = checked.rows("from results where stage = 'accuracy' and variant = 'traced'")
    assert {row["model"]: row["status"] for row in rows} == {
        "faster": "pass",
        "illegal_access": "error",
        "no_memory": "oom",
    }
    assert all("running compiled call 1" in row["detail"] for row in rows if row["status"] != "pass")


def test_a_variant_that_needs_the_missing_toolkit_is_skipped_and_not_blamed_on_the_compiler(checked):
    rows = checked.rows("from results where variant = 'cpp-wrapper'")
    assert {row["status"] for row in rows} == {"skipped"}
    assert all("set CUDA_HOME" in row["detail"] for row in rows if row["stage"] == "load")


def test_cases_are_spread_over_the_gpus_of_the_first_model_and_each_has_its_own_cpus(checked):
    logs = (checked.home.path / "artifacts").glob("*/*-accuracy.log")
    cpus = dict(json.loads(log.read_text().splitlines()[0]) for log in logs)
    assert cpus.keys() == {"GPU-aaaa", "GPU-bbbb"}
    assert set(cpus["GPU-aaaa"]).isdisjoint(cpus["GPU-bbbb"]) or len(os.sched_getaffinity(0)) == 1


def test_a_program_sees_every_gpu_of_the_run_and_holds_their_locks(measure, tmp_path):
    script = "echo $CUDA_VISIBLE_DEVICES >visible; readlink /proc/$PPID/fd/* >open"
    programs = {"train": {"command": ["sh", "-c", script], "folder": str(tmp_path)}}
    measure(device="cuda", programs=programs)
    assert (tmp_path / "visible").read_text() == "GPU-aaaa,GPU-bbbb\n"
    locks = {Path(path).stem for path in (tmp_path / "open").read_text().split() if path.endswith(".room")}
    assert locks == {"GPU-aaaa", "GPU-bbbb"}


def test_a_library_that_starts_cuda_when_it_is_imported_fails_no_case(measure, monkeypatch, tmp_path):
    (tmp_path / "timm.py").write_text("import stand_in\nstand_in.init()\n")  # as transformers does, through torchao
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    stored = measure({"importer": "    import timm" + MODELS["faster"]}, device="cuda", stages=["load"])
    assert {row["stage"]: row["status"] for row in stored.rows("from results")} == {
        "environment": "pass",
        "load": "pass",
    }


@pytest.mark.long
def test_a_kernel_is_timed_on_the_visible_gpu_and_without_the_cuda_graphs_of_max_autotune(
    measure, monkeypatch, tmp_path
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    (kernel := tmp_path / "double.py").write_text(KERNEL)
    settings = {"variants": ["max-autotune"], "microbench": {"files": [str(kernel)]}, "timing": TIMING}
    stored = measure(device="cuda", stages=["microbench"], include=["double*"], **settings)
    assert {row["backend"]: row["status"] for row in stored.rows("from microbench")} == {
        "eager": "pass",
        "compiled-max-autotune": "pass",
    }


KERNEL = """
import os, stand_in, torch
SHAPES = [(64,)]
def inputs(shape, dtype, pattern):
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-bccc" and not stand_in.state.has_graphs
    return (torch.randn(shape, dtype=dtype),)
def eager(x):
    return x * 2
"""
