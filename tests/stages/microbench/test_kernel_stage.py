"""A user's kernel with planted faults, through the real stage and into the view and the report."""

import pytest

from compilewatch.report.formats import render_report

pytestmark = pytest.mark.slow

KERNEL = """
import ctypes
import torch

SHAPES = [(64, 257)]
BACKENDS = {"zeros": {}, "crashing": {}, "raising": {}, "absent": {"needs": "no_such_library"}, "slow": {}}

def inputs(shape, dtype, pattern):
    return torch.randn(shape, dtype=dtype)

def eager(x):
    return x.softmax(-1)

def zeros(x):
    return torch.zeros_like(x)

def crashing(x):
    ctypes.string_at(0)

def raising(x):
    raise NotImplementedError("no such size")

absent = eager

def slow(x):
    return [x.softmax(-1) for _ in range(50)][-1]

def ideal_bytes(x):
    return 2 * x.nbytes

def ideal_flops(x):
    return 5 * x.numel()
"""


@pytest.fixture(scope="module")
def stored(measure, tmp_path_factory):
    (path := tmp_path_factory.mktemp("kernels") / "mine.py").write_text(KERNEL)
    return measure(
        stages=["microbench"],
        include=["mine"],
        microbench={"files": [path], "seconds": 0.02, "budget": 0.1},
        timing={"min_processes": 2, "min_pairs": 4},
    )


@pytest.fixture(scope="module")
def by_backend(stored):
    return {row["backend"]: row for row in stored.rows("from microbench")}


def test_a_kernel_of_which_nothing_is_captured_is_not_timed(measure, tmp_path):
    source = KERNEL.replace("return x.softmax(-1)", "return left_to_eager(x)")
    (path := tmp_path / "left_out.py").write_text(
        f"{source}\nleft_to_eager = torch.compiler.disable(lambda x: x.softmax(-1))"
    )
    stored = measure(stages=["microbench"], include=["left_out/*/compiled"], microbench={"files": [path]})
    assert stored.rows("select status, ms from microbench") == [{"status": "inconclusive", "ms": None}]


def test_each_backend_ends_in_its_own_status(by_backend):
    assert {name: row["status"] for name, row in by_backend.items()} == {
        "eager": "pass",
        "compiled": "pass",
        "zeros": "mismatch",
        "crashing": "crash",
        "raising": "error",
        "absent": "skipped",
        "slow": "pass",
    }
    assert by_backend["absent"]["detail"] == "absent needs no_such_library, which is not installed"
    assert by_backend["raising"]["detail"] == "while running raising call 1: NotImplementedError: no such size"


def test_only_a_backend_that_passed_is_timed(by_backend):
    for row in by_backend.values():
        assert [row[name] is not None for name in ("ms", "gb_per_s", "speedup")] == [row["status"] == "pass"] * 3


def test_rates_follow_from_the_time(by_backend):
    row = by_backend["compiled"]
    assert (row["kernel"], row["shape"], row["dtype"], row["pattern"]) == ("mine", "64x257", "float32", "random")
    assert row["gb_per_s"] == pytest.approx(2 * 4 * 64 * 257 / (row["ms"] / 1e3) / 1e9)
    assert row["gflop_per_s"] == pytest.approx(5 * 64 * 257 / (row["ms"] / 1e3) / 1e9)
    assert row["share_of_copy"] == pytest.approx(row["gb_per_s"] / row["copy_gb_per_s"])
    assert row["speedup_low"] <= row["speedup"] <= row["speedup_high"]
    assert row["fits_in_cache"] is not False


def test_the_speedup_is_over_eager(by_backend):
    assert by_backend["slow"]["speedup"] < by_backend["eager"]["speedup"] == 1


def test_eager_is_no_part_of_the_mean_speedup(stored, by_backend):
    [totals], [eager] = stored.rows("from totals"), stored.rows("from summary where variant = 'eager'")
    assert totals["speedup"] == pytest.approx(
        (by_backend["compiled"]["speedup"] * by_backend["slow"]["speedup"]) ** 0.5
    )
    assert eager["geomean_speedup"] == 1


def test_the_report_has_the_table_the_skips_and_the_failures(stored):
    report = render_report(stored.home, None, "text")
    assert "Skipped 1 case: absent needs no_such_library" in report
    assert "mine/64x257/float32/random/zeros: mismatch in microbench" in report
    assert any(
        line.split()[:6] == ["mine", "64x257", "float32", "random", "compiled", "pass"] for line in report.splitlines()
    )
