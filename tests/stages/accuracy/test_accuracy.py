"""Each kind of difference, planted in a small program, and the innocent programs that look like one."""

import pytest
from measuring import WITHOUT_INDUCTOR

pytestmark = pytest.mark.slow


def differing(eager, compiled, inputs="torch.randn(6, 8)", more=""):
    """A program that does one thing eagerly and another when it is traced."""
    return f"""
        def forward(x):
            x.sin()
            return ({compiled}) if torch.compiler.is_compiling() else ({eager})
        def build():
            return forward, ({inputs},)
        {more}
    """


def same(expression, **settings):
    return differing(expression, expression, **settings)


LARGER = "def other_inputs(): return (torch.randn(9, 8),)"
# source, status, kind
PROGRAMS = {
    "tiny_but_wrong": (differing("x * 1e-12", "x * 2e-12"), "mismatch", "values"),
    "slightly_wrong": (differing("x.exp()", "x.exp() * 1.001"), "mismatch", "values"),
    "small_values_lost": (differing("x.mul(20).exp()", "x.mul(20).exp() + 1 - 1"), "mismatch", "values"),
    "wrong_beside_a_mask": (
        differing(
            *(f"x.mul({each}).masked_fill(x < 0, -1e9)" for each in (2, 2.2)), inputs="torch.randn(6, 8).bfloat16()"
        ),
        "mismatch",
        "values",
    ),
    "rounded_beside_a_mask": (
        differing(
            *(f"{each}.add((x < 0) * -1e4).bfloat16()" for each in ("x.add(9).sub(9)", "x.float()")),
            inputs="torch.randn(6, 8).bfloat16()",
        ),
        "pass",
        None,
    ),
    "one_integer": (differing("x.long()", "x.long() + (x == x.max())"), "mismatch", "values"),
    "nested": (differing("{'a': [x + 1, (x * 2,)]}", "{'a': [x + 1, (x * 3,)]}"), "mismatch", "values"),
    "missing_output": (differing("(x + 1, x + 2)", "(x + 1,)"), "mismatch", "structure"),
    "dtype": (differing("x + 1", "x.double() + 1"), "mismatch", "dtype"),
    "shape": (differing("x + 1", "x[None] + 1"), "mismatch", "shape"),
    "aliasing": (differing("x.clone()", "x.view_as(x)"), "mismatch", "aliasing"),
    "mutates_input": (differing("x + 1", "x.add_(1).clone()"), "mismatch", "mutation"),
    "sign_of_infinity": (differing("x / 0", "-x / 0"), "mismatch", "nonfinite"),
    "second_shape": (differing("x * 6", "x * x.size(0)", more=LARGER), "mismatch", "values"),
    "wrong_beside_dropout": (
        differing("torch.dropout(x, .5, True)", "torch.dropout(x, .5, True) * 2"),
        "mismatch",
        "values",
    ),
    "no_float64_and_wrong": (differing("x @ x.T.float()", "x @ x.T.float() * 1.01"), "mismatch", "values"),
    "raises_when_compiled": (differing("x + 1", "x @ x"), "error", None),
    "reordered_sum": (differing("x.sum(0)", "x.flip(0).sum(0)", inputs="torch.randn(5000, 8)"), "pass", None),
    "better_than_eager": (
        differing("(x + 100) - 100", "(x.float() + 100 - 100).to(x.dtype)", inputs="torch.randn(6, 8).bfloat16()"),
        "pass",
        None,
    ),
    "same_nans": (same("x.log()"), "pass", None),
    "no_float64": (same("x @ x.T.float()"), "pass", None),
    "strides": (differing("x + 1", "(x.T.contiguous() + 1).T"), "pass", None),
    "empty": (same("x + 1", inputs="torch.zeros(0, 3)"), "inconclusive", None),
    # Two calls of `empty` may happen to get the same memory, so the compiled one's garbage is spelled out.
    "uninitialised": (
        differing("torch.empty(600) + x[0, 0]", "torch.full([600], 7.0) + x[0, 0]"),
        "inconclusive",
        None,
    ),
    "sparse": (differing("x.relu().to_sparse()", "x.relu().mul(2).to_sparse()"), "mismatch", "values"),
    "complex": (differing("torch.fft.fft(x)", "torch.fft.fft(x).conj()"), "mismatch", "values"),
}


@pytest.fixture(scope="module")
def rows(measure):
    sources = {name: source for name, (source, _, _) in PROGRAMS.items()}
    return measure(sources, stages=["accuracy"], **WITHOUT_INDUCTOR).by_model("accuracy")


@pytest.mark.parametrize("name", PROGRAMS)
def test_verdict(rows, name):
    assert (rows[name]["status"], rows[name]["kind"]) == PROGRAMS[name][1:]


def test_other_strides_are_a_warning(rows):
    assert "strides" in rows["strides"]["warning"]
    assert rows["same_nans"]["warning"] is None


def test_the_second_shape_is_the_fourth_call(rows):
    assert rows["second_shape"]["call"] == 4


def at_layer(operator):
    """An operator whose eager form is right, and which goes wrong in the form that one layer uses."""
    return f"""
        from torch._inductor import decomposition, lowering
        from torch.fx.experimental.proxy_tensor import get_proxy_mode
        library = torch.library.Library("planted", "DEF")
        library.define("twice(Tensor x) -> Tensor")
        library.impl("twice", lambda x: x * 2, "CompositeExplicitAutograd")
        twice = torch.ops.planted.twice.default
        {operator}
        def build():
            return (lambda x: twice(x.sin())), (torch.randn(64),)
    """


OVERRUN = """
        import ctypes
        @torch.library.custom_op("planted::spill", mutates_args=())
        def spill(x: torch.Tensor) -> torch.Tensor:
            if x.untyped_storage().nbytes() > x.nbytes:
                ctypes.memset(x.data_ptr() + x.nbytes, 0, 4)
            return x.clone()
        spill.register_fake(lambda x: x.clone())
        def build():
            return (lambda x: spill(x.sin())), (torch.randn(64),)
"""


def test_blame_names_the_first_layer_that_shows_the_fault(measure):
    sources = {
        "dynamo": PROGRAMS["slightly_wrong"][0],
        "aot_autograd": at_layer("twice = torch.compiler.allow_in_graph(lambda x: x * (3 if get_proxy_mode() else 2))"),
        "decompositions": at_layer("decomposition.register_decomposition(twice)(lambda x: x * 3)"),
        "inductor": at_layer("lowering.register_lowering(twice)(lambda x: lowering.mul(x, 3))"),
    }
    rows = measure(sources, stages=["accuracy"]).by_model("accuracy")
    assert {name: (row["status"], row["blame"]) for name, row in rows.items()} == {
        name: ("mismatch", name) for name in sources
    }


def test_random_numbers_and_overruns_under_inductor(measure):
    stored = measure({"dropout": same("torch.dropout(x, 0.5, True)"), "overrun": OVERRUN}, stages=["accuracy"])
    rows = stored.by_model("accuracy")
    assert rows["dropout"]["status"] == "pass"
    assert "random numbers" in rows["dropout"]["warning"]
    assert (rows["overrun"]["status"], rows["overrun"]["blame"]) == ("crash", "inductor")
    assert "past the end of a buffer (float32[64])" in rows["overrun"]["detail"]


def test_a_blame_search_without_time_leaves_the_status(measure):
    [row] = measure({"wrong": PROGRAMS["dtype"][0]}, stages=["accuracy"], blame_timeout=0.001, **WITHOUT_INDUCTOR).rows(
        "from accuracy"
    )
    assert (row["status"], row["blame"]) == ("mismatch", None)
