"""compilewatch.exporters, and through it the rule for a cell."""

import subprocess
import sys
from functools import partial

import pytest
import torch

from compilewatch.engine.internals.export import cached_operator_tables
from compilewatch.exporters import ExporterError, discover, evaluation, run_exporter
from compilewatch.stages.exporters import onnx_format, tracing

CASES = discover()
needs_onnx = pytest.mark.skipif(bool(onnx_format.missing_package(False)), reason="needs compilewatch[onnx]")
quietly = partial(run_exporter, quiet=True)


@pytest.fixture(autouse=True)
def _faster():
    with cached_operator_tables():
        yield


def ending(result):
    return result["status"], result["error_step"], result["input_set"]


def converting(forward):
    """A wrong converter: it converts another function than the one that it is given."""

    class Other(torch.nn.Module):
        def forward(self, x):
            return forward(x)

    def convert(program, args, kwargs, dynamic_shapes):
        return torch.onnx.export(Other().eval(), args, dynamic_shapes=dynamic_shapes, dynamo=True, verbose=False)

    return convert


def test_a_success_has_no_error_and_no_difference():
    result = run_exporter("export-strict", CASES["AtenRollPos"], dynamic=True)
    assert result == {
        "name": "AtenRollPos",
        "exporter": "export-strict",
        "dynamic": True,
        "success": True,
        "status": "pass",
        "abs": 0,
        "rel": 0,
        **dict.fromkeys(["error", "error_step", "input_set", "warning"]),
    }


def test_a_failure_raises_unless_quiet():
    with pytest.raises(ExporterError, match=r"BuildInLen/export-tracing/static: error: while exporting") as raised:
        run_exporter("export-tracing", CASES["BuildInLen"])
    assert isinstance(raised.value.__cause__, RuntimeError)
    assert raised.value.result == quietly("export-tracing", CASES["BuildInLen"])


def test_only_dynamic_cells_replay_a_set_with_other_constants():
    static, dynamic = evaluation("export-nostrict", cases="SignatureFloat1")
    assert (ending(static), ending(dynamic)) == (("pass", None, None), ("error", "run", 2))


@needs_onnx
def test_the_default_is_ten_exporters_with_both_kinds_of_shapes():
    results = evaluation(cases=["InplaceAdd_Mul"])
    assert len({(each["exporter"], each["dynamic"]) for each in results if each["success"]}) == len(results) == 20
    assert all(bool(each["warning"]) == each["exporter"].startswith("custom-") for each in results)


@needs_onnx
def test_a_frozen_argument_shows_as_a_difference():
    result = quietly("custom-nostrict", CASES["SignatureFloat1"], dynamic=True)
    assert ending(result) == ("mismatch", "compare", 2)
    assert result["abs"] == pytest.approx(0.75 * (1.25 + 3.5), rel=1e-5)


@needs_onnx
@pytest.mark.parametrize(
    ("name", "dynamic", "forward", "expected"),
    [
        ("AtenRollPos", True, lambda x: x.roll(1, -1), ("pass", None, None)),
        ("AtenRollPos", False, lambda x: x.roll(-1, -1), ("mismatch", "compare", 1)),
        ("AtenRollPos", False, lambda x: x.roll(1, -1) * 1.001, ("mismatch", "compare", 1)),
        ("AtenRollPos", False, lambda x: x.roll(1, -1).double(), ("mismatch", "compare", 1)),
        ("AtenRollPos", True, lambda x: x.roll(1, -1)[:2], ("mismatch", "compare", 2)),
        ("ControlFlowCond", False, torch.exp, ("mismatch", "compare", 2)),
    ],
    ids=["right", "wrong way", "slightly off", "wrong type", "frozen batch", "one branch"],
)
def test_a_wrong_converter_is_caught(name, dynamic, forward, expected):
    assert ending(quietly("custom-nostrict", CASES[name], dynamic, converter=converting(forward))) == expected


@needs_onnx
@pytest.mark.parametrize(
    ("converter", "step"), [(lambda *_: 1 / 0, "convert"), (lambda *_: None, "convert"), (lambda *_: b"junk", "load")]
)
def test_a_broken_converter_names_its_step(converter, step):
    result = quietly("custom-tracing", CASES["AtenRollPos"], converter=converter)
    assert (result["status"], result["error_step"], result["abs"]) == ("error", step, None)


@needs_onnx
def test_narrow_and_complex_tensors_reach_the_runtime_and_come_back():
    class Narrow(torch.nn.Module):
        def forward(self, x, mask):
            return x.transpose(0, 1), ~mask

        def input_sets(self):
            return [(torch.randn(2, 3).bfloat16(), torch.randn(3) > 0)]

    assert [each["error"] for each in evaluation("custom-nostrict", False, [Narrow, "ComplexPolar"])] == [None, None]


def test_without_onnx_a_cell_is_skipped_with_the_reason(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    result = quietly("custom-strict", CASES["AtenRollPos"])
    assert (result["status"], result["error"]) == (
        "skipped",
        "onnx is not installed. It comes with compilewatch[onnx].",
    )


def test_a_lost_write_into_an_input_is_caught(monkeypatch):
    monkeypatch.setattr(tracing, "trace", torch.fx.symbolic_trace)  # which records `x += y` as `x = x + y`
    result = quietly("export-tracing", CASES["InplaceAdd"])
    assert ending(result) == ("mismatch", "compare", 1)
    assert "args[0]" in result["error"]
    assert result["abs"] == pytest.approx(2)


def test_tracing_passes_on_what_a_branch_captures():
    class Capturing(torch.nn.Module):
        def forward(self, x):
            doubled = x * 2

            def positive(x):
                return torch.cond(x.max() > 1, lambda x: x + doubled, lambda x: x.exp(), (x,))

            return torch.cond(x.sum() > 0, positive, lambda x: x * doubled, (x,))

        def input_sets(self):
            return [torch.rand(3) + offset for offset in (0, 2, -2)]

    assert run_exporter("export-tracing", Capturing)["abs"] == 0


def test_a_fault_of_the_case_is_not_put_down_to_the_exporter():
    class Broken(torch.nn.Linear):
        def __init__(self):
            super().__init__(3, 3)

        def input_sets(self):
            return [torch.ones(2, 4)]

    assert ending(quietly("export-nostrict", Broken)) == ("eager_error", None, None)
    assert "needs a method input_sets()" in quietly("export-nostrict", torch.nn.ReLU)["error"]


def test_wrong_names_are_refused_even_when_quiet():
    with pytest.raises(ValueError, match="Did you mean 'export-strict'"):
        evaluation(["export-stirct"])
    with pytest.raises(ValueError, match="Did you mean 'AtenRollPos'"):
        evaluation(cases=["AtenRollPoss"])
    with pytest.raises(TypeError, match="A case is a subclass"):
        quietly("export-strict", CASES["AtenRollPos"]())


def test_the_notebooks_random_numbers_are_left_alone():
    before = torch.get_rng_state()
    run_exporter("export-tracing", CASES["AtenRollPos"])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.slow
def test_it_needs_neither_prefect_nor_a_database():
    code = "import sys, compilewatch.exporters; print({'prefect', 'duckdb', 'docker'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.slow
@pytest.mark.parametrize("exporter", ["compile", pytest.param("aot-inductor", marks=pytest.mark.long)])
def test_the_native_exporters_keep_sizes_dynamic_and_write_into_inputs(exporter):
    assert run_exporter(exporter, CASES["InplaceAdd_Mul"], dynamic=True)["rel"] < 1e-6
