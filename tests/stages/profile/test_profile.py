"""The profile stage, with Inductor. These check where time is put, and not how much there is."""

import json

import pytest
from pages import opened, view
from playwright.sync_api import expect

from compilewatch.report.formats import render_report

pytestmark = pytest.mark.slow

MODEL = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(64, 64)

    def forward(self, x):
        x = self.layer(x)
        x = x.tanh()  # <b>fused</b>
        x = x * 3
        torch._dynamo.graph_break()
        x = x.cumsum(0)
        return eagerly(x)

@torch.compiler.disable
def eagerly(x):
    return x.cos()

def build():
    return Model(), (torch.randn(512, 64),)
"""
LINEAR, TANH, TIMES, BREAK, CUMSUM, COS = 8, 9, 10, 11, 12, 17


@pytest.fixture(scope="module")
def stored(measure):
    return measure({"model": MODEL}, stages=["profile"], modes=["training"])


@pytest.fixture(scope="module")
def lines(stored):
    return {row["line"] or row["kind"]: row for row in stored.rows("from line_times")}


def test_the_code_is_what_was_checked_and_every_kernel_has_a_line(stored):
    [row] = stored.rows("from profiles")
    assert (row["status"], row["is_timed_code"], row["share_with_line"]) == ("pass", True, 1)
    [sums] = stored.rows("select sum(eager_ms) as eager, sum(compiled_ms) as compiled from line_times")
    assert sums == pytest.approx({"eager": row["eager_rows_ms"], "compiled": row["compiled_rows_ms"]})


def test_forward_and_backward_kernels_go_to_the_line_that_they_came_from(lines):
    assert {"extern_kernels.addmm", "extern_kernels.mm"} <= set(lines[LINEAR]["kernel_names"])
    assert lines[LINEAR]["modules"] == ["layer"]
    assert len(set(lines[TANH]["kernel_names"]) & set(lines[TIMES]["kernel_names"])) == 2
    assert "aten.cumsum.default" in lines[CUMSUM]["kernel_names"]


def test_eagers_backward_operators_go_to_the_line_of_their_forward(stored):
    rows = stored.rows(f"select name from kernel_times where side = 'eager' and lines[1].line = {TANH}")
    assert {row["name"] for row in rows} == {"aten::tanh", "aten::tanh_backward"}


def test_time_outside_the_graphs_has_its_own_rows(lines):
    assert all(lines[kind]["compiled_ms"] > 0 for kind in ("guards", "wrapper", "python"))
    assert lines[BREAK]["break_ms"] > lines[BREAK]["compiled_ms"] > 0
    assert lines[COS]["uncompiled_ms"] == pytest.approx(lines[COS]["compiled_ms"]) and lines[COS]["kernels"] == 0


def test_the_buffers_at_the_peak_have_lines(lines):
    assert sum(row["peak_mb"] or 0 for row in lines.values()) >= 6 * 512 * 64 * 4 / 1e6


def test_the_trace_names_kernels_and_their_lines(stored):
    [row] = stored.rows("from profiles")
    events = json.loads((stored.home.path / row["trace"]).read_text())["traceEvents"]
    sources = {each["args"]["source"] for each in events if each.get("name") == "extern_kernels.addmm"}
    assert sources == {f"{stored.folder}/model.py:{LINEAR}"}


def test_the_reports_show_the_source_as_text(stored, browser, tmp_path):
    [row] = stored.rows("from profiles")
    assert f"model.py:{BREAK}: " in render_report(stored.home, row["run_id"], "text")
    (file := tmp_path / "report.html").write_text(render_report(stored.home, row["run_id"], "html"))
    with opened(browser, f"{file.as_uri()}#case?id={row['case_id']}") as page:
        expect(view(page).get_by_role("row", name="x.tanh()  # <b>fused</b>").locator("meter")).to_have_count(2)
        expect(view(page).get_by_role("row", name="graph_break()")).to_contain_text("graph break, ")


def test_a_long_loop_is_called_scalar_and_a_test_of_one_number_is_not(measure):
    source = """
def forward(x):
    is_large = x.max() > 100
    return is_large, (x[:2048] * 100).to(torch.int16)
def build():
    return forward, (torch.randn(4096),)
"""
    stored = measure({"model": source}, stages=["profile"])
    shares = "select unnest(lines) as share from kernel_times where side = 'compiled' and kind = 'kernel'"
    rows = stored.rows(
        f"select bool_or(share.is_scalar) as scalar from ({shares}) group by share.line order by share.line"
    )
    assert rows == [{"scalar": False}, {"scalar": True}]


def test_a_fallback_with_several_results_goes_only_to_its_own_line(measure):
    source = """
def forward(x):
    x = x * x.sigmoid()
    return x.sort(-1).values
def build():
    return forward, (torch.randn(64, 512),)
"""
    stored = measure({"model": source}, stages=["profile"])
    rows = stored.rows("select line from line_times where list_contains(kernel_names, 'aten.sort.stable')")
    assert rows == [{"line": 4}]


def test_a_gradient_that_is_allocated_under_a_hook_of_fsdp_has_its_line(measure):
    source = """
class Model(torch.nn.Embedding):
    def forward(self, ids):
        return self.look_up(ids + 1)

    @torch.compiler.disable
    def look_up(self, ids):
        return self.weight.expand(4096, 8, 8)[ids, ids]

def build():
    return Model(8, 8), (torch.arange(4),)
"""
    custom = {"sharded": {"parallel": "fsdp"}}
    stored = measure(
        {"model": source}, stages=["profile"], modes=["training"], variants=[*custom], custom_variants=custom
    )
    [row] = stored.rows("select peak_mb from line_times where line = 8")
    assert row["peak_mb"] >= 4096 * 64 * 4 / 1e6
