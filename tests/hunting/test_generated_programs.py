"""Generating, judging and reducing programs, in this process."""

import json
import math
from dataclasses import replace

import faulty_operators
import pytest
import torch

from compilewatch.engine.devices import get_device
from compilewatch.engine.fuzzing.defined import Undefined, is_written_despite_overlap, refusing_undefined
from compilewatch.engine.fuzzing.faults import Fault, check_alone, reduced_fault
from compilewatch.engine.fuzzing.generator import Style, generate
from compilewatch.engine.fuzzing.program import GeneratedProgram, Input, Statement
from compilewatch.engine.fuzzing.running import check_together
from compilewatch.engine.fuzzing.traits import operators_of, traits_of
from compilewatch.engine.internals import inductor
from compilewatch.engine.internals.kernel_order import fewer_cpp_files
from compilewatch.engine.internals.switches import Switch
from compilewatch.engine.search.trials import Trials, run_here
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.variant import Variant

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STYLES = [Style(trains, changes) for trains in (False, True) for changes in (False, True)]


def model_with(backend):
    return Model(get_device("cpu"), Variant(backend))


def program_of(*lines, inputs=None, **fields):
    """Each line is `template, operand` for a write, or `template, operand, name`."""
    statements = [
        Statement(template, template.format(a=a), *name, shape="[3, 3]", dtype="float32")
        for template, a, *name in lines
    ]
    outputs = tuple(each.name for each in statements if each.name)
    return GeneratedProgram(inputs or (Input("x0", "[3, 3]"),), tuple(statements), outputs, **fields)


@pytest.mark.parametrize("style", STYLES)
def test_a_seed_gives_the_same_program_whose_script_runs(style):
    for seed in map(str, range(15)):
        program = generate(seed, style)
        assert program == generate(seed, style)
        script = {}
        exec(program.script_definitions(None, ["return output"]), script)
        assert len(script["run"](script["function"])) == len(program.outputs)


def test_the_traits_of_a_known_fault_are_avoided():
    known = frozenset({"an input that is a view"})
    assert any(known <= traits_of(generate(str(seed), Style())) for seed in range(20))
    assert not any(known <= traits_of(generate(str(seed), Style(), [known])) for seed in range(20))


@pytest.mark.parametrize(
    ("code", "is_defined"),
    [
        ("x.add_(x)", True),
        ("x[:, 0].add_(x[:, 1])", True),
        ("x.copy_(x.flip(0))", True),
        ("(x * 10).to(torch.int8)", True),
        ("x.add_(x.t())", False),
        ("x[:, 1:].copy_(x[:, :-1])", False),
        ("x.unfold(0, 2, 1).add_(1)", False),
        ("x.index_add_(0, torch.arange(3), x)", False),
        ("torch.cumsum(x, 0, out=x)", False),
        ("(x - 5).to(torch.uint8)", False),
        ("(x / 0).long()", False),
        ("torch.linspace(-2, 5, 3, dtype=torch.uint8)", False),
        ("x.long().addcmul_(x.long(), x.long(), value=0.5)", False),
    ],
)
def test_undefined_behaviour_is_refused(code, is_defined):
    try:
        with refusing_undefined():
            eval(code, {"torch": torch, "x": torch.arange(9.0).view(3, 3)})
    except Undefined:
        assert not is_defined
    else:
        assert is_defined


def test_a_write_to_a_part_of_an_expanded_tensor_is_noticed():
    expanded, dense = torch.ones(3, 1).expand(3, 3), torch.ones(3, 3).t()
    assert not is_written_despite_overlap(expanded)
    expanded[:, 0] = dense[:, 0] = 2
    assert (is_written_despite_overlap(expanded), is_written_despite_overlap(dense)) == (True, False)


@pytest.mark.parametrize("style", STYLES)
def test_a_backend_that_runs_the_graph_eagerly_passes_a_batch(style, tmp_path):
    model, programs = model_with("eager"), [generate(f"batch {seed}", style) for seed in range(3)]
    assert [each.status for each in check_together(programs, model, model.compiler(tmp_path))] == ["pass"] * 3


def test_only_the_wrong_program_of_a_batch_fails(tmp_path):
    model = model_with(faulty_operators.wrong_erf_gradient)
    programs = [program_of((code, "x0", "t0"), trains=True) for code in ("{a} * 2", "torch.erf({a})", "{a}.tanh()")]
    verdicts = check_together(programs, model, model.compiler(tmp_path))
    assert [each.status for each in verdicts] == ["pass", "mismatch", "pass"]
    assert verdicts[1].tensor == "leaf_x0.grad"


def test_a_failure_is_reduced_to_what_it_needs(tmp_path):
    model, given = model_with(faulty_operators.wrong_erf), Input("x0", "[3, 3]", 0, "", "float64", ".mT", "[3, 3]")
    lines = [
        ("{a}.flip(0)", "x0", "t0"),
        ("{a}.mul_(2)", "t0"),
        ("torch.erf({a})", "t0", "t2"),
        ("{a}.relu()", "x0", "t3"),
    ]
    program = program_of(*lines, inputs=(given,), trains=True, calls=((2, 1), (3, 2)))
    seen = check_alone(program, model, tmp_path)
    fault = run_here(reduced_fault(program, seen, model, Trials(tmp_path, math.inf, math.inf)))
    assert (fault.status, fault.subject, fault.cause) == ("mismatch", "erf", "layer backend")
    assert traits_of(fault.program) == {"torch.erf({a})"}
    assert Fault.from_fields(json.loads(json.dumps(fault.fields()))) == fault


def test_failures_are_grouped_by_their_cause():
    def fault(template, culprit=None, raised_by=()):
        switches = (Switch("lowering", culprit),) if culprit else ()
        status = "error" if raised_by else "mismatch"
        return Fault(program_of((template, "x0", "t0")), status, "values", raised_by, "inductor", switches)

    pooling = fault("F.avg_pool2d({a}, 2)", "aten.avg_pool2d")
    assert pooling.is_like(fault("F.avg_pool1d({a}, 2)", "aten.avg_pool2d"))
    assert not pooling.is_like(fault("{a}.flip(0)", "aten.flip"))
    assert not pooling.is_like(replace(fault("{a}.roll(1)", "aten.avg_pool2d"), kind="aliasing"))
    raising = fault("{a}.flip(0)", raised_by=("AssertionError", "load", "no index"))
    assert raising.is_like(fault("{a}.roll(1)", raised_by=raising.raised_by))
    assert not raising.is_like(fault("{a}.roll(1)", raised_by=("TypeError", "load", "no index")))


def test_the_operators_of_a_template_are_named():
    assert operators_of("{a}[{pre}1:] = {b}[{pre}:-1].clone()") == ["setitem", "clone"]
    assert operators_of("({a} * 100).abs()") == ["*", "abs"]


@pytest.mark.slow
def test_unrelated_programs_share_their_cpp_files(tmp_path):
    lines = [("{a} + 1", "x0", "t0"), ("{a} @ {a}", "t0", "t1"), ("{a}.sum(0)", "t1", "t2")]
    model, programs = model_with("inductor"), [program_of(*lines)] * 4
    with fewer_cpp_files(), inductor.generated_code() as sources, torch._inductor.config.patch(fx_graph_cache=False):
        verdicts = check_together(programs, model, model.compiler(tmp_path))
    assert [each.status for each in verdicts] == ["pass"] * 4
    assert sources[0].count("async_compile.cpp_pybinding(") == 2
