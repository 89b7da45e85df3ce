"""Inductor's Triton kernels under the interpreter, in this process: `check`, and our own handling of those kernels."""

import functools
import inspect
from unittest.mock import patch

import pytest
import torch
from torch._inductor.codegen.simd import SIMDKernel
from torch._inductor.codegen.triton import TritonOverrides
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from torch.nn.attention.flex_attention import flex_attention

import compilewatch
from compilewatch.engine.internals import inductor, kernel_origins, switches, triton_interpreter
from compilewatch.engine.internals.triton_interpreter import arithmetic

pytestmark = pytest.mark.slow

check = functools.partial(compilewatch.check, backend="triton-interpreter", raise_exception=False)


@pytest.fixture(autouse=True)
def fresh(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "triton"))
    torch.compiler.reset()
    torch.manual_seed(0)


def totals(x):
    shifted = x * 2 + 1
    return shifted.amax(1), shifted.sum(0)


def emitting(text):
    """Make Inductor generate this for erf."""
    return patch.object(TritonOverrides, "erf", staticmethod(text.format))


def test_right_code_passes_and_the_process_is_left_as_it_was():
    launch, settings = CachingAutotuner.run, torch._inductor.config.get_config_copy()
    verdict = check(torch.nn.Sequential(torch.nn.LayerNorm(24), torch.nn.GELU()), torch.randn(40, 24))
    assert (verdict.status, "gradient" in verdict.compared) == ("pass", True), verdict.detail
    assert "interpreter" in verdict.warnings[-1]
    assert CachingAutotuner.run is launch and torch._inductor.config.get_config_copy() == settings


def test_kinds_of_kernel_that_only_a_gpu_gets():
    def function(long, wide, half, square):
        joined = torch.cat([square + 1, square.t()], 1).relu()
        return long.cumsum(0), wide.softmax(1), (half * 2).max(1), joined

    with_nan = torch.randn(6, 50).index_fill(1, torch.tensor([7]), torch.nan).bfloat16()
    args = torch.randint(5, (20_000,)), torch.randn(300, 1100), with_nan, torch.randn(200, 200)
    with triton_interpreter.interpreting(), inductor.generated_code() as sources:
        torch.testing.assert_close(torch.compile(function)(*args), function(*args), equal_nan=True)
    for mark in ("split_scan", "online_softmax", "max_with_index", "fused_add_cat_relu", "cc=90"):
        assert mark in sources[0]


def test_lower_thresholds_split_a_short_sum_and_loop_over_a_short_row():
    def function(x):
        return x.sum(), x.amax(1)

    x, names = torch.randn(64, 64), []
    for thresholds in (torch.no_grad, triton_interpreter.as_for_large_tensors):
        with triton_interpreter.interpreting(), thresholds(), inductor.generated_code() as sources:
            torch.testing.assert_close(torch.compile(function)(x), function(x))
        names.append([line.split()[1][:10] for line in sources[0].splitlines() if line.startswith("def triton_")])
        torch.compiler.reset()
    assert sorted(names[0]) == ["triton_per", "triton_red"] and names[1] == ["triton_red"] * 3


def test_a_fault_in_a_kernel_of_large_tensors_shows_in_a_small_model():
    finish = SIMDKernel.mix_order_partial_finishes

    def doubled(*args):
        return [(name, f"{code}.mul(2)") for name, code in finish(*args)]

    with patch.object(SIMDKernel, "mix_order_partial_finishes", doubled):
        verdict = check(totals, torch.randn(100, 40))
    assert (verdict.status, verdict.blame, verdict.tensor) == ("mismatch", "inductor", "output[1]")
    assert verdict.detail.startswith("with the kernels of larger tensors")


def test_a_kernel_that_triton_rejects_is_the_compilers_error():
    with emitting("(lambda: tl.erf({}))()"):  # which Python, and so the interpreter, can run
        verdict = check(torch.erf, torch.randn(8))
    assert (verdict.status, verdict.blame) == ("error", "inductor") and "unsupported AST node" in verdict.detail


def test_a_gap_in_the_interpreter_is_ours(monkeypatch):
    monkeypatch.delattr(arithmetic.libdevice_functions(), "erfc")
    verdict = check(torch.erfc, torch.randn(8))
    assert (verdict.status, verdict.blame) == ("inconclusive", None)
    assert "Triton's interpreter cannot run triton_poi_fused_erfc" in verdict.detail


def test_code_generation_that_needs_a_gpu_is_our_gap_too():
    with patch.object(TritonOverrides, "erf", staticmethod(lambda x: torch.cuda.get_device_properties(99))):
        verdict = check(torch.erf, torch.randn(8))
    assert verdict.status == "inconclusive" and "Inductor needs a real GPU" in verdict.detail


def test_so_is_choosing_a_kernel_by_its_time_and_a_template():
    verdict = check(lambda x: x.softmax(1), torch.randn(8, 600), options={"triton.multi_kernel": 1})
    assert verdict.status == "inconclusive" and "Inductor needs a real GPU" in verdict.detail
    with torch.no_grad():
        verdict = check(lambda x: flex_attention(x, x, x), torch.randn(1, 1, 16, 16))
    assert verdict.status == "inconclusive" and "Triton template" in verdict.detail


def test_an_older_torch_is_skipped_with_the_reason(monkeypatch):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.10.0+cpu"))
    verdict = check(torch.erf, torch.randn(8))
    assert (verdict.status, verdict.detail[:43]) == ("skipped", "Triton's interpreter needs torch 2.11 or la")


def test_each_launch_has_its_lines_and_a_mixed_order_reduction_keeps_its_last_sum():
    x = torch.randn(100, 40)
    with triton_interpreter.interpreting(), triton_interpreter.as_for_large_tensors():
        with kernel_origins.recording_origins() as origins:
            (compiled := torch.compile(totals))(x)
        with torch.profiler.profile() as profile:
            compiled(x)
    [launch] = origins.launches
    first = inspect.getsourcelines(totals)[1]
    assert launch.name.startswith("triton_per_fused")
    assert {each.stack[-1].lineno - first for each in launch.operators} == {1, 2}
    [last_sum] = [event for event in profile.events() if event.name == "aten::sum"]
    assert last_sum.cpu_parent.name == f"{kernel_origins.LAUNCH_LABEL}0"


def test_diagnose_has_switches_for_triton():
    with triton_interpreter.interpreting(), switches.recording_switches(runs_code=True) as found:
        torch.compile(totals)(torch.randn(100, 40))
    names = {each.name.split()[0].removeprefix("torch._inductor.config.") for each in found if each.kind == "option"}
    assert names == {*switches._TRITON_REWRITES, *switches._TRITON_OPTIONS}
