"""Each workload through coverage, accuracy and performance, with Inductor."""

import pytest

pytestmark = pytest.mark.slow

MODEL = """
class Model(torch.nn.Linear):
    def forward(self, tokens):
        return super().forward(tokens[..., None] + torch.arange(32.0)).tanh()
def build():
    return Model(32, 16), (torch.randint(16, (2, 8)),)
def decode(model, tokens, cache):
    return model(tokens), None
"""
SETTINGS = {
    "stages": ["coverage", "performance"],
    "timing": {"budget": 0.1, "min_processes": 2},
    "train_loop": {"steps": 3},
    "generate": {"prompt_lengths": [2, 4, 6], "new_tokens": 3},
}


def assert_all_passed_and_were_timed(stored, count):
    assert stored.rows("select stage, detail from results where status != 'pass'") == []
    rows = stored.rows("from speedups")
    assert len(rows) == count
    assert all(row["speedup_low"] < row["speedup"] < row["speedup_high"] for row in rows)
    assert not any("checked again" in (row["warning"] or "") for row in rows)


def test_generate_is_timed_by_the_token(measure):
    stored = measure({"model": MODEL}, modes=["generate"], **SETTINGS)
    assert_all_passed_and_were_timed(stored, 1)
    [row] = stored.rows("from speedups")
    # Three prompts in a batch of two, with two tokens each after the first.
    step_ms = 3 * row["first_token_ms"] + 1000 * 3 * 2 * 2 / row["tokens_per_s"]
    assert step_ms < 10 * row["compiled_ms"] and row["eager_tokens_per_s"] > 0
    assert stored.rows("select recompiles_per_length from coverage") == [{"recompiles_per_length": 0.5}]


@pytest.mark.long
def test_a_loop_is_timed_on_two_ranks(measure):
    stored = measure({"model": MODEL}, modes=["train-loop"], variants=["ddp"], **SETTINGS)
    assert_all_passed_and_were_timed(stored, 1)
    assert stored.rows("select pct_ops from coverage") == [{"pct_ops": 1}]
    assert len(stored.rows("from trajectories")) == 3


@pytest.mark.long
def test_the_suite_passes(measure):
    assert_all_passed_and_were_timed(measure(suites=["workloads"], timing={"budget": 0.1}), 5)
