"""The steps that are read from an eager run of the user's source."""

import textwrap

import pytest
import torch

from compilewatch.engine.graphs.values import ValueLog
from compilewatch.engine.search.source_tracing import NOTE, NoteEverything, SourceTracer


def steps_of(body):
    source = f"import torch\nimport torch.nn.functional as nn_f\ndef f(x, layer):\n{textwrap.indent(body, '    ')}"
    editor, names = NoteEverything(), {NOTE: lambda index, value: value}
    exec(editor.edit("model.py", source), names)
    tracer = SourceTracer(editor.nodes, {}, ValueLog("cpu"))
    names[NOTE] = tracer.note
    names["f"](torch.ones(27, 3), torch.nn.Linear(3, 3))
    return tracer.steps


@pytest.mark.parametrize(
    ("body", "codes"),
    [
        ("return x / round(x.shape[0], -1)", ["v0.shape", "v1[0]", "round(v2, -1)", "v0 / v3"]),
        ("return nn_f.relu(layer(x.sin())).to(torch.int32)", ["v0.sin()", "F.relu(v2)", "v3.to(torch.int32)"]),
        ("x[1:] = x[:-1].clone()", ["v0[:-1]", "v1.clone()", "v0[1:] = v2"]),
        ("parts = [x, x.cos()]\nreturn torch.cat(parts, dim=0)", ["v0.cos()", "torch.cat([v0, v1], dim=0)"]),
        ("print(x.dim())\nmatch x:\n    case torch.Tensor():\n        return -x", ["v0.dim()", "-v0"]),
    ],
)
def test_only_torch_calls_and_arithmetic_become_steps(body, codes):
    assert [step.code for step in steps_of(body)] == codes


def test_a_step_knows_its_line_and_whether_it_writes():
    steps = steps_of("view = x.view(-1)\nview.mul_(2)\nreturn x + 1")
    assert [(step.operator, step.frames[0].line, step.is_view, step.writes) for step in steps] == [
        ("view", 4, True, False),
        ("mul_", 5, False, True),
        ("add", 6, False, False),
    ]
