"""`compilewatch.check`, as a test or a notebook uses it."""

import copy
import functools
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from torch import nn

import compilewatch

check = functools.partial(compilewatch.check, backend="eager", raise_exception=False)
SUPPORT = Path(__file__).with_name("support")
SCALE, CALLS = torch.tensor(2.0, requires_grad=True), 0


def compiled():
    return torch.compiler.is_compiling()


def with_larger_gradient(x):
    return x + 0.05 * (x - x.detach()) if compiled() else x + 0


class Block(nn.Module):
    def __init__(self, fault=None):
        super().__init__()
        self.linear, self.norm, self.unused = nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Parameter(torch.ones(8))
        self.register_buffer("seen", torch.zeros(8))
        self.fault, self.steps, self.lock = fault, 0, threading.Lock()

    def forward(self, x):
        fault = self.fault if compiled() else None
        weight = with_larger_gradient(self.linear.weight) if fault == "weight" else self.linear.weight
        y = self.norm(nn.functional.linear(with_larger_gradient(x) if fault == "input" else x, weight).tanh())
        self.seen += y.detach()[0] * (2 if fault == "buffer" else 1)
        self.steps += 0 if fault == "counter" else 1
        return y + 0 * self.unused if fault == "zero" else y


@pytest.mark.parametrize(
    ("fault", "kind", "tensor"),
    [
        ("weight", "gradient", "linear.weight.grad"),
        ("input", "gradient", "args[0].grad"),
        ("zero", "gradient", "unused.grad"),
        ("buffer", "mutation", "seen"),
        ("counter", "mutation", "steps"),
    ],
)
def test_a_fault_in_a_module_is_named(fault, kind, tensor):
    verdict = check(Block(fault), (torch.randn(4, 8, requires_grad=True),))
    assert (verdict.status, verdict.kind, verdict.tensor, verdict.blame) == ("mismatch", kind, tensor, "dynamo")


@pytest.mark.parametrize(
    ("function", "status", "kind"),
    [
        (lambda x: x.sin() * (1.001 if compiled() else 1), "mismatch", "values"),
        (lambda x: x.double() if compiled() else x + 0, "mismatch", "dtype"),
        (lambda x: x[None] + 1 if compiled() else x + 1, "mismatch", "shape"),
        (lambda x: x.view(-1) if compiled() else x.clone(), "mismatch", "aliasing"),
        (lambda x: (x.add_(1) if compiled() else x + 1).sin(), "mismatch", "mutation"),
        (lambda x: x.view(7) if compiled() else x + 1, "error", None),
        (lambda x: x.view(7), "eager_error", None),
    ],
)
def test_each_kind_of_fault_in_a_function(function, status, kind):
    verdict = check(function, torch.randn(6))
    assert (verdict.status, verdict.kind) == (status, kind)


def test_the_error_says_which_tensor_by_how_much_and_which_layer():
    from faulty_operators import wrong_erf

    with pytest.raises(AssertionError, match=r"(?s)mismatch: call 1: output is off by 0\.\d+.*shows it is backend"):
        compilewatch.check(lambda x: torch.erf(x), (torch.randn(6),), backend=wrong_erf)


def test_a_check_that_proved_nothing_does_not_pass():
    def only_computes(x):
        x.sin()

    x, uncompiled = torch.randn(6), torch.compiler.disable(lambda x: x + 1)
    assert check(lambda x: uncompiled(x), x).doubt == "nothing_captured"
    assert check(only_computes, x).status == "inconclusive"
    assert check(lambda x: (x.sin(), None)[1], x).status == "inconclusive"
    assert check(lambda x: x.sin() * 0, x).doubt == "constant_output"


def test_a_wrong_option_is_the_callers_error():
    with pytest.raises(RuntimeError, match="Unrecognized mode"):
        compilewatch.check(torch.sin, torch.ones(2), mode="fastest")


def test_everything_is_left_as_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, x, history = nn.Sequential(Block(), nn.Dropout()), torch.randn(4, 8, requires_grad=True), []
    model[0].norm.eval()
    model[0].linear.weight.grad = gradient = torch.ones(8, 8)

    def step(batch, *, log):
        global CALLS
        CALLS += 1
        log.append(1)
        return model(batch["x"].add_(1) + SCALE)

    batch = {"x": x * 1}
    before = copy.deepcopy(model.state_dict()), batch["x"].detach().clone(), [*map(id, model.parameters())]
    generators = torch.get_rng_state().tolist(), random.getstate()
    settings = torch._inductor.config.get_config_copy(), torch._dynamo.config.get_config_copy()
    verdict = check(step, (batch,), {"log": history})
    assert isinstance(verdict, compilewatch.Verdict) and verdict.status == "pass", verdict.detail
    assert {"output", "gradient"} <= verdict.compared
    torch.testing.assert_close((model.state_dict(), batch["x"], [*map(id, model.parameters())]), before, rtol=0, atol=0)
    assert model[0].linear.weight.grad is gradient and gradient.eq(1).all()
    assert (x.grad, SCALE.grad, model[0].norm.weight.grad) == (None, None, None)
    assert (CALLS, history, model[0].steps, model.training, model[0].norm.training) == (0, [], 0, True, False)
    assert (torch.get_rng_state().tolist(), random.getstate()) == generators
    assert (torch._inductor.config.get_config_copy(), torch._dynamo.config.get_config_copy()) == settings
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("wrap", [lambda m: m.forward, lambda m: lambda x: m(x), torch.compile])
def test_parameters_are_found_however_the_module_is_reached(wrap):
    verdict = check(wrap(Block("weight")), (torch.randn(4, 8),))
    assert verdict.status == "mismatch" and verdict.tensor.endswith("linear.weight.grad")


def test_a_global_gets_its_gradient_checked():
    assert check(lambda x: x * with_larger_gradient(SCALE), torch.randn(6)).tensor == "SCALE.grad"


def test_a_whole_training_step():
    model = nn.Linear(8, 1)
    optimizer, weight = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9), model.weight.detach().clone()

    def step(x):
        (loss := model(x).square().mean()).backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    assert check(step, torch.randn(4, 8)).status == "pass"
    assert model.weight.equal(weight) and not optimizer.state


def test_the_callers_grad_mode_and_autocast_apply():
    def function(x):
        y = x @ x
        return y * 2 if compiled() and y.dtype == torch.bfloat16 and not torch.is_grad_enabled() else y

    x = torch.randn(8, 8)
    with torch.autocast("cpu"):
        assert check(function, x).status == "pass"
        with torch.inference_mode():
            assert check(function, x).status == "mismatch"
        assert torch.is_autocast_enabled("cpu") and torch.is_grad_enabled()


def test_torchs_own_special_paths_are_no_fault():
    x = torch.randn(2, 3, 8, requires_grad=True)
    assert check(lambda x: torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,)), x).status == "pass"
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1).eval()
    with torch.no_grad():
        assert check(encoder, x, {"src_key_padding_mask": torch.arange(3) > torch.tensor([[1], [2]])}).status == "pass"
    assert encoder.use_nested_tensor
    assert check(nn.LazyLinear(2), x).status == "skipped"


def test_dynamic_shapes_are_tried_with_one_more_row():
    assert check(lambda x: x * (4 if compiled() else len(x)), torch.randn(4, 2), dynamic=True).call == 4


def test_checks_and_the_users_own_compiles_do_not_affect_each_other():
    graphs = []

    def backend(graph, inputs):
        graphs.append(inputs)
        return graph

    def own(x):
        return x.cos()

    def checked(x):
        return x.sin()

    torch.compile(own, backend=backend)(torch.ones(3))
    for size in range(2, 12):  # more than Dynamo's recompile limit
        assert check(checked, torch.randn(size), dynamic=False).status == "pass"
    assert check(checked, torch.randn(20)).status == "pass"
    torch.compile(own, backend=backend)(torch.ones(3))
    torch.compile(checked, backend=backend)(torch.ones(3))
    assert [len(inputs) for inputs in graphs] == [1, 1]  # nothing compiled twice, and no size has become an input
    assert check(own, torch.randn(3), backend=backend).status == "pass"


@pytest.mark.slow
def test_a_real_fault_of_inductor_with_only_torch_installed(tmp_path):
    """Inductor computes this product of indexes in 32 bits. When torch mends that, find another fault."""
    program = """if True:
        import compilewatch, torch
        compilewatch.check(lambda x: x + torch.arange(8) * torch.tensor([2_000_000_000]), (torch.arange(8),))
    """
    python_path = f"{SUPPORT / 'only_torch'}:{Path(compilewatch.__file__).parents[1]}"
    variables = {**os.environ, "PYTHONPATH": python_path}
    done = subprocess.run([sys.executable, "-c", program], env=variables, cwd=tmp_path, capture_output=True, text=True)
    assert "AssertionError: mismatch: call 1: output differs" in done.stderr and "shows it is inductor" in done.stderr


def test_a_branch_that_a_dispatch_mode_takes_too_does_not_count_as_noise():
    """`quantile` picks among equal values in one way for plain tensors, and in another when traced or under a mode."""
    torch.manual_seed(0)
    ratings = torch.randint(1, 4, (3, 9)).float().requires_grad_()
    lower_quartile = functools.partial(torch.quantile, q=0.25, dim=1)
    assert check(lambda x: lower_quartile(x), (ratings,)).status == "pass"
    verdict = check(lambda x: lower_quartile(x), (ratings,), backend="aot_eager")
    assert (verdict.status, verdict.tensor) == ("mismatch", "args[0].grad")


def test_it_leaves_no_empty_records_in_pytests_log(caplog):
    check(lambda x: x + 1, (torch.ones(2),))
    assert [each for each in caplog.records if each.name == "torch.__trace"] == []
