"""The int8 variant's check, in this process."""

import sys

import pytest
from checking import case_of, check_case

from compilewatch.engine.process.phases import Aborted

MODEL = """
def build():
    return torch.nn.Sequential(torch.nn.Embedding(64, 64), torch.nn.Linear(64, 64, bias=False)), (torch.arange(64),)
"""


def check(folder, source=MODEL, backend="aot_eager", quantize="Int8WeightOnlyConfig"):
    return check_case(folder, case_of(folder, source, backend=backend).with_variant(quantize=quantize))


def test_the_loss_from_quantizing_is_kept_apart_from_the_verdict(tmp_path):
    outcome = check(tmp_path)
    assert (outcome.status, outcome.accuracy.reference, outcome.accuracy.quantized_share) == ("pass", "eager", 0.5)
    assert outcome.accuracy.error < 1e-6 and 1e-3 < outcome.accuracy.quantization_error < 1e-2


def test_a_fault_of_the_compiler_is_still_found(tmp_path):
    assert check(tmp_path, backend="faulty_backends:wrong_row").status == "mismatch"


def test_gpt2s_transposed_layers_are_quantized_too(tmp_path):
    source = """
import transformers
def build():
    return torch.nn.Sequential(transformers.Conv1D(8, 32)), (torch.randn(4, 32),)
"""
    found = check(tmp_path, source).accuracy
    assert found.quantized_share > 0.9 and found.quantization_error < 1e-2


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"source": "def build(): return torch.nn.GELU(), (torch.randn(3),)"}, "no linear layer"),
        ({"quantize": "Int9Config"}, "Int9Config"),
    ],
)
def test_what_cannot_be_quantized_is_skipped(tmp_path, settings, reason):
    with pytest.raises(Aborted, match=reason) as raised:
        check(tmp_path, **settings)
    assert raised.value.status == "skipped"


def test_a_missing_torchao_is_named_with_the_line_that_installs_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchao.quantization", None)
    with pytest.raises(Aborted, match="pip install torchao") as raised:
        check(tmp_path)
    assert raised.value.status == "skipped"
