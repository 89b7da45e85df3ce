"""The README's first two commands, on the real fault of Inductor that it shows."""

import sys
from importlib import metadata

import pytest
from fault_corpus import CASES, series_of
from measuring import Stored, compilewatch

TRAIN = """
import torch
from torch import nn

class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 1)

    def forward(self, x):
        x = self.conv(x)
        x = nn.functional.avg_pool2d(x, 3, stride=2, ceil_mode=True)
        return x.flatten(1)

torch.manual_seed(0)
model = torch.compile(Classifier())
for _ in range(2):
    model(torch.randn(2, 3, 8, 8)).square().mean().backward()
print("trained")
"""


@pytest.mark.slow
def test_watch_finds_the_wrong_gradient_and_diagnose_its_line_and_workaround(tmp_path):
    if CASES["avg_pool_ceil"]["expect"].get(series_of(metadata.version("torch"))) != "mismatch":
        pytest.skip("this torch is not known to have the fault")
    (script := tmp_path / "train.py").write_text(TRAIN)
    (tmp_path / "compilewatch.toml").write_text('runner = "local"\ndevice = "cpu"')
    watched = compilewatch("watch", "--", sys.executable, "train.py", cwd=tmp_path)
    assert (watched.returncode, watched.stdout) == (0, "trained\n")
    assert "Wrong result in Classifier, call 1" in watched.stderr

    diagnosed = compilewatch("diagnose", cwd=tmp_path)
    assert diagnosed.returncode == 0, diagnosed.stderr
    [row] = Stored(tmp_path).rows("from diagnoses")
    assert (row["file"], row["line"], row["status"]) == (str(script), 12, "pass")
    assert row["culprit"] == "lowering aten.avg_pool2d_backward"
    assert "make_fallback(torch.ops.aten.avg_pool2d_backward" in diagnosed.stdout
