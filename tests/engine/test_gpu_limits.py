"""What only a GPU brings about in a watched call's check, brought about by hand."""

from types import SimpleNamespace

import pytest
import torch

from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.scripts.saved_call import _restore_device
from compilewatch.engine.watch.suspects import SuspectValues


def judge_without_memory_for_float64(error):
    eager, suspects = torch.linspace(1, 2, 64), SuspectValues()
    suspects.compare("output", "output", eager, eager * (1 + error))

    def rerun(receive, float64):
        if float64:
            raise torch.OutOfMemoryError("CUDA out of memory")
        receive("output", eager)

    return suspects.judge(rerun)


def test_without_memory_for_float64_a_clear_fault_stands_and_a_doubtful_one_has_the_right_reason():
    assert judge_without_memory_for_float64(0.1).status == "mismatch"
    with pytest.raises(CannotCheck, match="too little memory"):
        judge_without_memory_for_float64(0.01)


@pytest.mark.parametrize(
    ("location", "has_gpu", "is_moved"), [("cuda:3", True, True), ("cuda:0", False, False), ("cpu", True, False)]
)
def test_every_storage_of_a_saved_call_returns_to_its_kind_of_device(monkeypatch, location, has_gpu, is_moved):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    storage = SimpleNamespace(cuda=lambda: "on the GPU")
    assert _restore_device(storage, location) == ("on the GPU" if is_moved else storage)
