"""The train-loop check, in this process, with backends that have one planted fault each."""

import pytest
from checking import case_of, check_case, check_source

from compilewatch.engine.checking.workloads.lockstep import StepRecord
from compilewatch.engine.checking.workloads.loop_rules import find_leak, find_parting
from compilewatch.engine.process.phases import Aborted

MLP = """
def build():
    layers = torch.nn.Linear(32, 64), torch.nn.BatchNorm1d(64), torch.nn.GELU(), torch.nn.Linear(64, 8)
    return torch.nn.Sequential(*layers), (torch.randn(16, 32),)
"""


def check(folder, backend="aot_eager", source=MLP, dtype="native", **settings):
    backend = backend if backend.endswith("eager") else f"faulty_workloads:{backend}"
    return check_source(folder, source, "train-loop", backend, dtype, **settings)


def test_a_correct_loop_passes_and_has_both_curves(tmp_path):
    outcome = check(tmp_path)
    points = outcome.trajectory.points
    assert (outcome.status, outcome.accuracy.warning) == ("pass", None)
    assert [point.step for point in points] == list(range(1, 51))
    assert [point.compiled_value for point in points] == pytest.approx([point.eager_value for point in points])
    assert len({point.eager_value for point in points}) == 50
    assert [point.step for point in points if point.compiles] == [1, 10]  # the second is the first evaluation
    assert abs(points[-1].memory_mb) < 1


def test_a_gradient_that_goes_wrong_later_is_named_with_its_step(tmp_path):
    outcome = check(tmp_path, "gradient_off_from_step_20", steps=22)
    found = outcome.accuracy
    assert (outcome.status, found.kind, found.call, found.tensor) == ("mismatch", "gradient", 20, "0.weight.grad")
    assert outcome.detail.startswith("step 20: 0.weight.grad is off by 0.01")


def test_a_bias_that_one_step_lets_through_is_named(tmp_path):
    deep = MLP.replace("(*layers)", "(*layers, *(torch.nn.TransformerEncoderLayer(8, 2, 32, 0) for _ in range(2)))")
    one_step = check_source(tmp_path, deep, "training", "faulty_workloads:gradient_1_percent_off", "bfloat16")
    outcome = check(tmp_path, "gradient_1_percent_off", deep, "bfloat16", steps=12)
    assert one_step.status == "pass"
    assert (outcome.status, outcome.accuracy.kind) == ("mismatch", "bias")
    assert (outcome.accuracy.call, outcome.accuracy.tensor) == (1, "0.weight.grad")
    assert outcome.accuracy.error == pytest.approx(0.01, rel=0.2) and "too large on average" in outcome.detail


def test_a_bias_that_float64_cannot_judge_does_not_pass(tmp_path):
    deep = MLP.replace("(*layers)", "(*layers, *(torch.nn.TransformerEncoderLayer(8, 2, 32, 0) for _ in range(2)))")
    no_float64 = "def loss(output):\n    assert output.dtype != torch.float64\n    return (output - 1).square().mean()"
    outcome = check(tmp_path, "gradient_1_percent_off", f"{deep}\n{no_float64}", "bfloat16", steps=12)
    assert (outcome.status, "without float64" in outcome.detail) == ("inconclusive", True)


def test_a_leak_is_named(tmp_path):
    outcome = check(tmp_path, "leaking", steps=22, evaluate_every=100)
    assert (outcome.status, outcome.accuracy.kind) == ("mismatch", "memory")
    assert outcome.detail == "from step 2, compiled keeps 1 MB more with every step"
    assert outcome.trajectory.points[-1].memory_mb == pytest.approx(20, abs=1)


def test_a_wrong_evaluation_is_named(tmp_path):
    outcome = check(tmp_path, "wrong_evaluation", steps=4, evaluate_every=3)
    assert outcome.status == "mismatch"
    assert outcome.detail.startswith("the evaluation after step 3: output is off by 0.01")


def test_compiling_that_does_not_stop_is_named(tmp_path):
    source = """
    class Model(torch.nn.Linear):
        calls = 0
        def forward(self, x):
            self.calls += 1
            return super().forward(x) * (1 if self.calls else 2)
    def build():
        return Model(4, 4), (torch.randn(3, 4),)
    """
    outcome = check(tmp_path, "eager", source, steps=8, accumulation=1)
    assert (outcome.status, outcome.accuracy.kind, outcome.accuracy.call) == ("mismatch", "recompiles", 2)


def test_dropout_is_no_fault(tmp_path):
    outcome = check(tmp_path, source=MLP.replace("GELU()", "Dropout(0.5)"), steps=3)
    assert outcome.status == "pass" and "eager's generator" in outcome.accuracy.warning


def test_a_model_files_loss_optimizer_and_batches_are_used(tmp_path):
    source = """
    def build():
        model = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.constant_(model.weight, 0.5)
        return model, (torch.randn(2, 1),)
    def loss(output): return output.sum()
    def optimizer(parameters): return torch.optim.SGD(parameters, lr=0.2)
    def batches(): return [torch.full((1, 1), 0.5), torch.full((2, 1), 0.25)]
    """
    outcome = check(tmp_path, source=source, steps=2, accumulation=1)
    # The schedule is half way at the first step, where its factor is 0.55.
    assert [point.eager_value for point in outcome.trajectory.points] == pytest.approx([0.25, 0.25 - 0.55 * 0.2 * 0.25])
    assert outcome.status == "pass"


def test_a_loss_that_is_not_finite_in_eager_proves_nothing(tmp_path):
    outcome = check(tmp_path, source=f"{MLP}\ndef loss(output): return output.log().sum()", steps=3)
    assert outcome.status == "inconclusive" and "eager's own loss is not finite at step 1" in outcome.detail


SORTED_INPUT = """
class Model(torch.nn.Linear):
    def forward(self, x):
        assert x[0] < x[1] < x[2]
        return super().forward(x)
def build(): return Model(3, 3), (torch.arange(3.0),)
"""


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def build(): return torch.sin, (torch.randn(3),)", "parameters to train"),
        (SORTED_INPUT, r"define batches\(\)"),
    ],
)
def test_a_model_that_cannot_be_trained_so_is_skipped(tmp_path, source, reason):
    with pytest.raises(Aborted, match=reason) as raised:
        check(tmp_path, source=source)
    assert raised.value.status == "skipped"


def test_a_compiled_optimizer_does_not_recompile_with_the_schedule(tmp_path):
    case = case_of(tmp_path, MLP, "train-loop", steps=6).with_variant(compiled_optimizer=True)
    outcome = check_case(tmp_path, case)
    assert outcome.status == "pass"
    assert not any(point.compiles for point in outcome.trajectory.points[2:5])


def records(count=40, growth=lambda step: {}, error=lambda step: 0):
    made = [StepRecord(step, False, error=error(step), noise=1e-4) for step in range(1, count + 1)]
    for each in made:
        each.losses = {"eager": 1, "noisy": 1 + 1e-6, "compiled": 1 + each.error}
        each.growth.update(growth(each.step))
    return made


@pytest.mark.parametrize(
    ("growth", "step"),
    [
        (lambda step: dict.fromkeys(["compiled", "process"], 10**6 * (step >= 15)), 15),
        (lambda step: dict.fromkeys(["compiled", "process"], 10**7 * (step % 10 == 0)), 10),
        (lambda step: dict.fromkeys(["compiled", "process"], 10**8 * (step == 35)), None),  # a cache, filled once
        (lambda step: dict.fromkeys(["compiled", "eager", "process"], 10**6), None),  # the model's own
        (lambda step: {"compiled": 10**6}, None),  # freed outside the compiled step
    ],
)
def test_only_lasting_growth_of_compiled_is_a_leak(growth, step):
    assert getattr(find_leak(records(growth=growth)), "call", None) == step


def test_curves_part_at_the_first_step_beyond_noise():
    assert find_parting(records(error=lambda step: 5e-4), 2e-5) is None
    assert find_parting(records(error=lambda step: 0.1 * (step >= 7)), 2e-5).call == 7
