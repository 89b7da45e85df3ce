"""The variant triton-interpreter, through the stages."""

import os
import subprocess
import sys

import pytest
from fault_corpus import file_of

from compilewatch.contract.config import Config
from compilewatch.engine.scripts.interpreted_script import ON_A_GPU, for_any_machine, for_report
from compilewatch.planning.plan import make_plan
from compilewatch.report.formats import render_report

VARIANT = {"variants": ["triton-interpreter"]}
RIGHT = """
    def function(x):
        return (x @ x).tanh().sum(1), torch.linalg.inv(x).sin()
    def build():
        return function, (torch.randn(16, 16) + 8 * torch.eye(16),)
"""
WRONG_WHEN_FUSED = """
    from torch._inductor.codegen.simd import SIMDKernel
    finish = SIMDKernel.mix_order_partial_finishes
    if finish.__name__ != "<lambda>":
        SIMDKernel.mix_order_partial_finishes = lambda *args: [(name, f"{code} * 2") for name, code in finish(*args)]
    def totals(x):
        return x.amax(1), x.sum(0)
    def build():
        return totals, (torch.randn(100, 40),)
"""
WRONG_IN_CUDA_GRAPHS = """
    import torch._inductor.config as config
    def spoil(graph):
        for node in graph.find_nodes(op="call_function", target=torch.ops.aten.erf.default):
            node.target = torch.ops.aten.tanh.default if config.triton.cudagraphs else node.target
    config.post_grad_custom_post_pass = spoil
    def build():
        return lambda x: x.erf(), (torch.randn(8),)
"""


def test_it_is_never_timed_and_does_not_apply_to_a_gpu(tmp_path):
    said, stages = [], ["performance", "profile", "tune", "cache"]
    config = Config(models=["smoke_gpt2"], variants=["default", "triton-interpreter"], stages=stages)
    plan = make_plan(config, tmp_path, "cpu", say=said.append)
    variants = {stage: [plan.cases[each].variant for each in plan.stages[stage]] for stage in ["accuracy", *stages]}
    assert variants == {"accuracy": ["default", "triton-interpreter"]} | {stage: ["default"] for stage in stages}
    assert len(said) == 4 and "times mean nothing" in said[0]
    [_, case] = make_plan(config, tmp_path, "cuda").cases.values()
    assert "--device cpu" in case.skip


@pytest.fixture(scope="module")
def stored(measure):
    return measure({"right": RIGHT, "again": f"\n# on other lines\n{RIGHT}".replace("\n#", "\n    #")}, **VARIANT)


@pytest.mark.slow
def test_its_kernels_are_counted_and_have_a_steady_fingerprint(stored):
    assert {row["status"] for row in stored.rows("from results")} == {"pass"}
    rows = stored.rows("select kernels, fingerprint, seconds from compilations")
    assert rows[0] == rows[1] and (len(rows), rows[0]["kernels"], rows[0]["seconds"]) == (2, 2, None)
    assert stored.rows("from speedups") == []


@pytest.mark.slow
@pytest.mark.parametrize("form", ["text", "html"])
def test_the_report_says_what_an_interpreter_cannot_show(stored, form):
    [run] = stored.rows("from runs")
    assert "That cannot show races" in render_report(stored.home, run["run_id"], form)


@pytest.mark.slow
def test_diagnose_names_a_switch_of_tritons(measure):
    [row] = measure({"fused": WRONG_WHEN_FUSED}, stages=["diagnose"], **VARIANT).rows("from diagnoses")
    assert (row["blame"], row["speedup"]) == ("inductor", None)
    assert row["culprit"].endswith("triton.mix_order_reduction = False") and "mix_order" in row["workaround"]


@pytest.mark.slow
def test_diagnose_tries_without_cuda_graphs(measure):
    settings = {"backend": "triton-interpreter", "options": {"triton.cudagraphs": True}}
    variant = {"variants": ["graphs"], "custom_variants": {"graphs": settings}}
    [row] = measure({"graphs": WRONG_IN_CUDA_GRAPHS}, stages=["diagnose"], **variant).rows("from diagnoses")
    assert (row["culprit"], row["workaround_kind"]) == ("CUDA graphs", "option")
    assert row["workaround"].endswith("torch.compile(model, options={'triton.cudagraphs': False})")


@pytest.mark.slow
def test_a_script_for_a_gpu_can_carry_the_interpreter():
    lines = ["from __future__ import annotations", "import sys, torch", ON_A_GPU, "x = torch.ones(4, device=DEVICE)"]
    lines.append("print(torch.compile(torch.erfc)(x).sum().item(), hasattr(CachingAutotuner, 'is_interpreted'))")
    lines.append("print('compilewatch' in sys.modules)")
    text = "\n".join(lines)
    assert for_report(for_any_machine(text)) == text
    variables = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", for_any_machine(text)], env=variables, capture_output=True, text=True)
    assert done.stdout.startswith("0.629") and done.stdout.split()[1:] == ["True", "False"], done.stderr


@pytest.mark.long
def test_the_scripts_of_a_real_fault_run_without_compilewatch_and_without_a_gpu(measure, tmp_path):
    stored = measure(models=[str(file_of("avg_pool_ceil"))], modes=["training"], stages=["diagnose"], **VARIANT)
    [row], [checked] = stored.rows("from diagnoses"), stored.rows("from accuracy")
    assert 'DEVICE = "cuda"' in row["minimal_text"] and "import triton" not in row["minimal_text"]
    for script in (row["minimal"], checked["repro"]):
        path = stored.home.path / script
        assert "from compilewatch" not in path.read_text() and "def launch_interpreted" in path.read_text()
        done = subprocess.run([sys.executable, path], capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 1 and ("not close" in done.stderr or "elements differ" in done.stdout), done.stderr


@pytest.mark.long
def test_running_out_of_time_in_the_interpreter_is_not_the_compilers_fault(measure):
    source = "def build():\n    return lambda x: (x[:, None] * x).sin().sum(), (torch.randn(1 << 13),)"
    variant = {"backend": "triton-interpreter", "options": {"split_reductions": False}}
    stored = measure({"long": source}, timeout=8, variants=["slow"], custom_variants={"slow": variant})
    [row] = stored.rows("from accuracy")
    assert row["status"] == "inconclusive" and "longer --timeout" in row["detail"]
