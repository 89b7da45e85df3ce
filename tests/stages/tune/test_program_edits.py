"""The lines that tune prints for a program compile it in the way that was measured."""

import re
import runpy
import textwrap

import pytest
import torch

from compilewatch.contract.program_runs import ProgramChange, RunOptions
from compilewatch.engine.watch.process_log import Instructions
from compilewatch.engine.watch.watcher import Watcher
from compilewatch.stages.tune.edits import lines_for
from compilewatch.watching.outcome import read_events

pytestmark = pytest.mark.slow
START = """
import torch
from torch import nn
graphs = []
def noting(graph, inputs):
    graphs.append([str(node.target) for node in graph.graph.nodes if node.op != "placeholder"])
    return graph
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)
    def forward(self, x):
        return self.layer(x).sin()
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList([nn.ModuleList(Block() for _ in range(3))])
    def forward(self, x):
        for block in self.stages[0]:
            x = block(x)
        return x
net = Net()
"""
END = "\nfor rows in (2, 3, 5):\n    model(torch.ones(rows, 4, requires_grad=True))\n"
DYNAMIC, BY_BLOCK = ProgramChange({"dynamic": True}), ProgramChange(by_block=True)


def graphs_of(file, text, change=None):
    file.write_text(START + text + END)
    (folder := file.with_suffix("")).mkdir()
    watcher = Watcher(Instructions(str(folder), False, 0, 0, False, None, options=RunOptions(change=change)))
    torch.compiler.reset()
    watcher.start()
    try:
        return runpy.run_path(str(file))["graphs"], [each for each in read_events(folder) if each["kind"] == "site"]
    finally:
        watcher.stop()


@pytest.mark.parametrize(
    ("statement", "rest", "change", "count"),
    [
        ("model = torch.compile(net, backend=noting, dynamic=False)", "", DYNAMIC, 1),
        ("model = torch.compile(net, backend=noting, dynamic=False)", "", ProgramChange({"dynamic": None}), 2),
        ("model, other = torch.compile(\n    net,\n    backend=noting,\n), 3", "", BY_BLOCK, 2),
        ("model = torch.compile(Net(), backend=noting)", "", BY_BLOCK | DYNAMIC, 1),
        ("net.compile(backend=noting)", "\nmodel = net", BY_BLOCK, 2),
        ("net.compile(backend=noting)", "\nmodel = net", DYNAMIC, 1),
        ("@torch.compile(backend=noting)", "\ndef model(x):\n    return x + 1", DYNAMIC, 1),
    ],
)
def test_the_printed_lines_give_the_graphs_that_were_measured(tmp_path, statement, rest, change, count):
    measured, sites = graphs_of(tmp_path / "measured.py", statement + rest, change)
    comment, _, lines = lines_for("candidate", change, sites).partition("\n")
    assert re.fullmatch(rf"# In place of the \w+ at {tmp_path}/measured.py:23:", comment)
    edited, _ = graphs_of(tmp_path / "edited.py", textwrap.dedent(lines) + rest)
    assert (edited, len(measured)) == (measured, count)
