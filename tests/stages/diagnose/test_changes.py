"""The edits that run a part of the user's source eagerly must leave its meaning as it was."""

import pytest
import torch
from torch.fx import symbolic_trace

from compilewatch.engine.graphs.graph import Frame, Step
from compilewatch.engine.graphs.printing import node_code
from compilewatch.engine.search.change import Change
from compilewatch.engine.search.parts import parts_around

SOURCE = """\
from __future__ import annotations
import torch

@torch.no_grad()
def f(x):
    größe = 2; y = x.sin().clamp(max=größe)
    y += torch.cat(
        [x[1:], x[:1]],
    )
    y[0] = x[1] * 3
    return y.exp(), x
"""


def result_of(source):
    exec(source, names := {})
    return names["f"](torch.arange(4.0))


@pytest.mark.parametrize("code", ["x.sin().clamp(max=größe)", "x[1:]", "y[0]", "x[1] * 3", "y.exp()"])
def test_every_part_around_an_operator_gives_the_same_result(tmp_path, code):
    (file := tmp_path / "model.py").write_text(SOURCE, encoding="utf-8")
    [(number, line)] = [(number, line) for number, line in enumerate(SOURCE.split("\n"), 1) if code in line]
    column = line.encode().index(code.encode())
    frame = Frame(str(file), number, (number, column, number, column + len(code.encode())))
    parts = parts_around(Step("v1", "operator", None, frames=(frame,)), [str(file)])
    assert parts
    for chosen in [*((part,) for part in parts), tuple(parts)]:
        edited = Change(parts=chosen).edited(str(file), SOURCE)
        assert edited.count("run_eagerly(") == 2
        torch.testing.assert_close(result_of(edited), result_of(SOURCE))


def test_nodes_are_printed_as_a_person_would_type_them():
    def function(x):
        return torch.nn.functional.gelu(x[1:, ..., None] * -2).to(torch.float16)

    nodes = list(symbolic_trace(function).graph.nodes)
    names = {node: f"v{number}" for number, node in enumerate(nodes)}
    codes = [node_code(node, names, is_on_tensor=True) for node in nodes[1:-1]]
    assert codes == ["v0[1:, ..., None]", "v1 * (-2)", "F.gelu(v2)", "v3.to(torch.float16)"]
