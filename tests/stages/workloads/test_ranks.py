"""ddp and fsdp, with real process groups."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.slow

MODEL = """
import os
def build():
    with open(__file__ + ".pids", "a") as file:
        print(os.getpid(), file=file)
    return torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4)), (torch.randn(8, 16),)
"""
DEPENDS_ON_RANK = """
class Model(torch.nn.Linear):
    rank = torch.distributed.get_rank()
    def forward(self, x):
        return super().forward(x.sin() if self.rank else x)
def build():
    return Model(4, 4), (torch.randn(3, 4),)
"""
# Like Inductor, the compiled side has a generator of its own unless it is told to use eager's.
OWN_GENERATOR = """
def keep(x):
    return (torch.rand(x.shape) > 0.5).flip(0) * 2.0
class Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mask = {mask}
        return x * ctx.mask
    @staticmethod
    def backward(ctx, gradient):
        return gradient * {backward_mask}
@torch.compiler.disable
def own_dropout(x):
    return torch.nn.functional.dropout(x) if torch._inductor.config.fallback_random else Dropout.apply(x)
class Model(torch.nn.Linear):
    def forward(self, x):
        return (own_dropout if torch.compiler.is_compiling() else torch.nn.functional.dropout)(super().forward(x).sin())
def build():
    return Model(16, 64), (torch.randn(32, 16),)
"""
FAULTS = ["gradient_on_rank_1", "output_on_rank_1", "rank_1_dies"]
SUPPORT = Path(__file__).parents[2] / "support"


def variants(parallel, faults):
    return {f"{parallel} {name}": {"parallel": parallel, "backend": f"faulty_workloads:{name}"} for name in faults}


def run(measure, sources, custom, **settings):
    settings = {"stages": ["accuracy"], "modes": ["training"], "blame_timeout": 0, "paths": [SUPPORT], **settings}
    return measure(sources, variants=list(custom), custom_variants=custom, **settings)


@pytest.fixture(scope="module")
def faulty(measure):
    return run(measure, {"mlp": MODEL}, variants("ddp", FAULTS) | variants("fsdp", FAULTS[:1]))


def row_of(stored, variant):
    [row] = stored.rows(f"from accuracy where variant = '{variant}'")
    return row


@pytest.mark.parametrize("parallel", ["ddp", "fsdp"])
def test_a_wrong_gradient_is_traced_to_the_rank_that_it_came_from(faulty, parallel):
    row = row_of(faulty, f"{parallel} gradient_on_rank_1")
    assert (row["status"], row["kind"], row["tensor"], row["rank"]) == ("mismatch", "gradient", "0.weight.grad", 1)
    assert "compiled on rank 1" in row["detail"]


def test_a_wrong_output_on_one_rank_is_named(faulty):
    row = row_of(faulty, "ddp output_on_rank_1")
    assert (row["status"], row["kind"], row["rank"]) == ("mismatch", "values", 1)


def test_the_compiled_codes_own_random_numbers_are_tested(measure):
    sources = {
        name: OWN_GENERATOR.format(mask=mask, backward_mask=backward_mask)
        for name, mask, backward_mask in (
            ("right", "keep(x)", "ctx.mask"),
            ("shared_on_rank_1", "keep(x[:1] if torch.distributed.get_rank() else x)", "ctx.mask"),
            ("other_in_backward", "keep(x)", "ctx.mask.flip(0)"),
        )
    }
    stored = run(measure, sources, {"fsdp eager": {"parallel": "fsdp", "backend": "eager"}})
    found = {model: (row["status"], row["kind"], row["rank"]) for model, row in stored.by_model("accuracy").items()}
    assert found == {
        "right": ("pass", None, None),
        "shared_on_rank_1": ("mismatch", "random", 1),
        "other_in_backward": ("mismatch", "random", None),
    }


def test_a_dead_rank_costs_one_row_and_leaves_no_process(faulty):
    row = row_of(faulty, "ddp rank_1_dies")
    assert row["status"] == "crash" and row["detail"].startswith("on rank 1, ") and "SIGKILL" in row["detail"]
    assert not any(psutil.pid_exists(int(pid)) for pid in (faulty.folder / "mlp.py.pids").read_text().split())


@pytest.mark.long
def test_the_repro_script_starts_its_own_ranks(faulty):
    script = faulty.home.path / row_of(faulty, "ddp gradient_on_rank_1")["repro"]
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=faulty.folder)
    assert done.returncode == 1 and "0.weight.grad after call 1" in done.stdout


@pytest.mark.long
def test_a_hung_rank_costs_one_row_and_leaves_no_process(measure):
    stored = run(measure, {"mlp": MODEL}, variants("ddp", ["rank_1_hangs"]), timeout=5)
    row = row_of(stored, "ddp rank_1_hangs")
    assert row["status"] == "timeout" and "faulty_workloads.py" in (stored.home.path / row["log"]).read_text()
    assert not any(psutil.pid_exists(int(pid)) for pid in (stored.folder / "mlp.py.pids").read_text().split())


def test_a_model_that_depends_on_its_rank_passes_and_its_graphs_are_named(measure):
    custom = {name: {"parallel": name, "backend": "eager"} for name in ("ddp", "fsdp")}
    settings = {"stages": ["coverage", "accuracy"], "modes": ["inference", "train-loop"], "train_loop": {"steps": 3}}
    stored = run(measure, {"model": DEPENDS_ON_RANK}, custom, **settings)
    statuses = stored.rows("select distinct mode, status from accuracy order by all")
    assert statuses == [{"mode": "inference", "status": "skipped"}, {"mode": "train-loop", "status": "pass"}]
    for row in stored.rows("from coverage where mode = 'train-loop'"):
        assert "the ranks compiled different graphs" in row["detail"] and "rank 1 compiled" in row["detail"]


def test_coverage_leaves_out_the_operators_that_exchange_tensors(measure):
    source = """
def build():
    return torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4)), (torch.randn(3, 4),)
"""
    custom = {name: {"parallel": name, "backend": "eager"} for name in ("ddp", "fsdp")}
    stored = run(measure, {"model": source}, custom, stages=["coverage"])
    assert stored.rows("select pct_ops, graph_breaks from coverage") == [{"pct_ops": 1, "graph_breaks": 0}] * 2
