"""Every mode, type and variant, with Inductor."""

import pytest

from compilewatch.contract.variants import BUILT_IN_VARIANTS

pytestmark = pytest.mark.slow

SMALL = """
    def build():
        layers = [torch.nn.Conv2d(3, 4, 1), torch.nn.Tanh(), torch.nn.Flatten(), torch.nn.Linear(64, 3)]
        return torch.nn.Sequential(*layers), (torch.randn(2, 3, 4, 4),)
"""
TRAINING_ONLY = ["compiled-autograd", "compiled-optimizer"]
ON_RANKS = ["ddp", "fsdp"]  # also for training only; tests/stages/workloads runs them


@pytest.mark.long
def test_each_variant_passes_in_inference_or_says_why_it_cannot_apply(measure):
    rows = measure({"small": SMALL}, stages=["accuracy"], variants=list(BUILT_IN_VARIANTS)).rows("from accuracy")
    skipped = {"reduce-overhead": "need a GPU", **dict.fromkeys([*TRAINING_ONLY, *ON_RANKS], "training only")}
    assert {row["variant"]: row["status"] for row in rows} == {
        name: "skipped" if name in skipped else "pass" for name in BUILT_IN_VARIANTS
    }
    for row in rows:
        assert skipped[row["variant"]] in row["detail"] if row["variant"] in skipped else row["warning"] is None


def test_the_variants_of_training(measure):
    variants = [*TRAINING_ONLY, "freezing", "aot-inductor"]
    stored = measure({"small": SMALL}, stages=["coverage", "accuracy"], modes=["training"], variants=variants)
    statuses = {row["variant"]: row["status"] for row in stored.rows("from accuracy")}
    assert statuses == {name: "pass" if name in TRAINING_ONLY else "skipped" for name in variants}
    coverage = {row["variant"]: row for row in stored.rows("from coverage where total_ops > 0")}
    assert (
        coverage["compiled-autograd"]["autograd_captures"],
        coverage["compiled-optimizer"]["autograd_captures"],
    ) == (1, 0)
    assert [row["graph_breaks"] for row in coverage.values()] == [0, 0]


def test_each_type_is_the_one_that_runs(measure):
    rows = measure({"small": SMALL}, stages=["accuracy"], dtypes=["float32", "bfloat16", "float16", "autocast"])
    errors = {row["dtype"]: row["eager_error"] for row in rows.rows("from accuracy where status = 'pass'")}
    assert 0 < errors["float32"] < 1e-6 < 1e-5 < errors["float16"] < 1e-3 < min(errors["bfloat16"], errors["autocast"])
