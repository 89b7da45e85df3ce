"""The compiled code's own random numbers are checked, although they differ from eager's."""

import pytest
from checking import check_source

# Like Inductor, the compiled side has a generator of its own unless it is told to use eager's.
PROGRAM = """
    import torch.nn.functional as F
    import torch.utils.checkpoint
    from torch._inductor import config

    def keep(x, rate=0.5):
        return (torch.rand(x.shape) > 1 - rate).flip(0).to(x.dtype) * 2

    class Recomputed(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * keep(x)
        @staticmethod
        def backward(ctx, gradient):
            return gradient * keep(gradient)

    FIXED = keep(torch.ones(32, 64))

    @torch.compiler.disable
    def own_dropout(x):
        return F.dropout(x) if config.fallback_random else {dropout}

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = torch.nn.Linear(16, 64), torch.nn.Linear(64, 8)
        def forward(self, x):
            dropout = own_dropout if torch.compiler.is_compiling() else F.dropout
            x = self.first(x).relu()
            return {output}

    def build():
        return Net(), (torch.randn(32, 16),)
"""
FAULTS = {
    "neighbors_share_a_mask": ("x * keep(x[:, ::4]).repeat_interleave(4, 1)", "correlation between elements"),
    "rows_share_a_mask": ("x * keep(x[:1])", "correlation between elements"),
    "the_mask_never_changes": ("x * FIXED", "the random values of output differ from eager's"),
    "wrong_rate": ("x * keep(x, 0.45)", "in their mean"),
    "backward_draws_again": ("Recomputed.apply(x)", "backward pass may use other random numbers"),
}


def check(folder, dropout, output="dropout(x)", **settings):
    return check_source(folder, PROGRAM.format(dropout=dropout, output=output), "training", **settings)


@pytest.mark.parametrize("output", ["dropout(x)", "self.last(dropout(x))", "dropout(x), dropout(x)"])
def test_other_draws_from_the_same_distribution_pass(tmp_path, output):
    outcome = check(tmp_path, "x * keep(x)", output)
    assert outcome.status == "pass"
    assert "not" not in outcome.accuracy.warning


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_generator_is_a_mismatch(tmp_path, name):
    dropout, detail = FAULTS[name]
    outcome = check(tmp_path, dropout)
    assert (outcome.status, outcome.accuracy.kind) == ("mismatch", "random")
    assert detail in outcome.detail


@pytest.mark.parametrize("name", ["rows_share_a_mask", "backward_draws_again"])
def test_a_fault_shows_through_a_later_layer(tmp_path, name):
    outcome = check(tmp_path, FAULTS[name][0], "self.last(dropout(x))")
    assert (outcome.status, outcome.accuracy.kind) == ("mismatch", "random")


def test_two_outputs_must_not_share_their_draws(tmp_path):
    shared = "(dropout(x),) * 2 if dropout is own_dropout and not config.fallback_random else (dropout(x), dropout(x))"
    outcome = check(tmp_path, "x * keep(x)", f"[each + 0 for each in ({shared})]")
    assert outcome.status == "mismatch"
    assert "output[0] and output[1]" in outcome.detail


def test_draws_that_could_not_be_tested_do_not_pass(tmp_path):
    source = PROGRAM.format(dropout="x * keep(x, 0.3)", output="dropout(x), self.slots.pop()").replace(
        "super().__init__()",
        "super().__init__(); self.slots = [0] * 5",  # as a cache that is full after five calls
    )
    outcome = check_source(tmp_path, source, "training")
    assert outcome.status == "inconclusive"
    assert outcome.detail.startswith("its own random numbers could not be checked")


def test_a_gradient_that_is_stopped_on_purpose_is_no_fault(tmp_path):
    outcome = check(tmp_path, "x * keep(x)", "dropout(x) * x.detach()")
    assert outcome.status == "pass"
    assert "not" not in outcome.accuracy.warning


def test_a_backward_pass_that_draws_again_shows_although_a_gradient_is_stopped(tmp_path):
    outcome = check(tmp_path, "Recomputed.apply(x)", "dropout(x) * x.detach()")
    assert (outcome.status, outcome.accuracy.kind) == ("mismatch", "random")


def test_recomputed_draws_that_could_not_be_tested_do_not_pass(tmp_path):
    output = "torch.utils.checkpoint.checkpoint(dropout, x, use_reentrant=False) * x.detach()"
    outcome = check(tmp_path, "x * keep(x)", output)
    assert outcome.status == "inconclusive"
    assert "the forward pass's random numbers" in outcome.detail
