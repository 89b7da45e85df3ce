"""Every kind of tensor goes through snapshots, comparison and timing, as an output and as an input."""

import pytest
from checking import case_of, check_source
from measuring import WITHOUT_INDUCTOR

from compilewatch.engine.checking import observer
from compilewatch.engine.checking.baseline import AccuracyBaseline, summarize_outputs
from compilewatch.engine.process.phases import Aborted
from compilewatch.engine.tensors import storage_bytes
from compilewatch.stages.sources import model_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# How to make each kind from a dense matrix `x`.
WITH_VALUES = {
    "sparse": "x.to_sparse()",
    "sparse_csr": "x.to_sparse_csr()",
    "huge_sparse": "torch.sparse_coo_tensor(torch.tensor([[0, 9, 9, 5], [1, 2, 2, 7]]), x[0], (10**6, 10**6))",
    "nested": "torch.nested.as_nested_tensor([x[:1], x[1:]])",
    "jagged": "torch.nested.as_nested_tensor([x[:1], x[1:]], layout=torch.jagged)",
    "conjugate": "torch.complex(x, x).conj()",
    "negative": "torch.complex(x, x).conj().imag",
    "expanded": "x[:1].expand(4, 4)",
    "subclass": "x.as_subclass(Tagged)",
    "wrapper": "TwoTensor(x.detach(), x.detach() + 1)",
    "mkldnn": "x.float().to_mkldnn()",
    "quantized": "torch.quantize_per_tensor(x.detach().float(), 0.1, 0, torch.qint8)",
    "float8": "x.detach().to(torch.float8_e4m3fn)",
}
KINDS = WITH_VALUES | {
    "zero": "torch._efficientzerotensor(x.shape)",
    "meta": "x.detach().to('meta').requires_grad_()",
    "empty": "x[:0]",
}
PROGRAM = """
    from torch.testing._internal.two_tensor import TwoTensor
    class Tagged(torch.Tensor):
        pass
    @torch.compiler.disable
    def convert(x):
        return {kind}
    def forward(x, other):
        return x.sin(), convert(x * ({factor} if torch.compiler.is_compiling() else 1))
    def build():
        x = torch.randn(4, 4)
        return forward, (torch.randn(4, 4, requires_grad=True), {kind})
"""
ZERO_TENSORS = {
    "gradient_of_sgn": "def build(): return torch.sgn, (torch.randn(8, requires_grad=True),)",
    "returned_gradient_of_sgn": "def build(): return torch.func.grad(lambda x: x.sgn().sum()), (torch.randn(8),)",
    "nested_jacfwd": """
        from torch.func import jacfwd
        def build(): return lambda x: (x.sin(), jacfwd(jacfwd(lambda x: x.abs().sum()))(x)), (torch.randn(3),)
    """,
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_passes_and_can_be_timed(tmp_path, kind):
    source = PROGRAM.format(kind=KINDS[kind], factor=1)
    assert check_source(tmp_path, source, "training").status == "pass"
    workload = model_of(case_of(tmp_path, source, "training"), "cpu").new_workload()
    assert AccuracyBaseline(outputs=summarize_outputs(workload.step())).matches(summarize_outputs(workload.step()))
    assert storage_bytes(workload.state()["input"]) >= 64


@pytest.mark.parametrize("kind", WITH_VALUES)
def test_wrong_values_show_in_each_kind(tmp_path, kind):
    outcome = check_source(tmp_path, PROGRAM.format(kind=KINDS[kind], factor=2))
    assert (outcome.status, outcome.accuracy.tensor) == ("mismatch", "output[1]")


@pytest.mark.slow
@pytest.mark.long
def test_zero_tensors_go_through_a_whole_run(measure):
    timing = {"min_processes": 2, "min_pairs": 2, "budget": 0.01}
    stored = measure(ZERO_TENSORS, stages=["performance"], modes=["training"], timing=timing, **WITHOUT_INDUCTOR)
    rows = stored.rows("select status, detail from results where stage = 'performance'")
    assert rows == [{"status": "pass", "detail": None}] * len(ZERO_TENSORS)


def test_our_own_failure_is_not_blamed_on_the_model(tmp_path, monkeypatch):
    def unreadable(state, earlier):
        raise RuntimeError("no storage")

    monkeypatch.setattr(observer, "take_snapshot", unreadable)
    with pytest.raises(Aborted, match=r"compilewatch itself failed while .*no storage") as failure:
        check_source(tmp_path, "def build(): return torch.sin, (torch.randn(3),)")
    assert failure.value.status == "inconclusive"
