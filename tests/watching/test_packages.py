"""AOTInductor's packages, with and without the exported program."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.long]

PACKAGES = """
import torch
program = torch.export.export(torch.nn.LayerNorm(8), (torch.ones(4, 8),))
torch._inductor.aoti_compile_and_package(program, package_path="norm.pt2")
"""
CALLS = """
import sys, torch, torch._inductor
norm = torch._inductor.aoti_load_package(sys.argv[1])
norm(torch.randn(4, 8)), norm(torch.randn(8, 4).t())
"""


def test_an_input_with_other_strides_is_a_mismatch(watch):
    outcome, folder = watch(["python", "-c", PACKAGES + CALLS, "norm.pt2"])
    assert (outcome.program.checked_calls, outcome.status) == (2, "mismatch")
    assert outcome.detail.startswith("call 2 of norm.pt2: the result")

    outcome, _ = watch(["python", "-c", CALLS, str(folder / "norm.pt2")])
    assert (outcome.program.checked_calls, outcome.status) == (0, "mismatch")
    assert outcome.detail.startswith("call 2 of norm.pt2: input 1 has a stride of 1 in dimension 0")
