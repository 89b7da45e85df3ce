"""The rule can judge results that are already at hand."""

import torch

from compilewatch.engine.checking.results import judge_results

X = torch.linspace(1, 2, 64)


def cancelling(*, float64):
    x = X.double() if float64 else X
    return {"output": {"y": (x * 1.1 + 3000) - 3000}}


def test_results_that_agree_need_no_rerun():
    verdict = judge_results({"gradient": {"g": X.clone()}}, {"gradient": {"g": X}, "output": {}}, rerun=None)
    assert (verdict.status, verdict.compared) == ("pass", {"gradient"})


def test_reruns_tell_rounding_from_a_fault():
    eager = cancelling(float64=False)
    assert judge_results({"output": {"y": X * 1.1}}, eager, cancelling).status == "pass"
    wrong = judge_results({"output": {"y": X * 1.2}}, eager, cancelling)
    assert (wrong.status, wrong.kind, wrong.tensor, wrong.reference) == ("mismatch", "values", "y", "float64")
