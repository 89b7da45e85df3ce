"""What the performance stage stores. How precise its times are is for benchmarks/ to say."""

import json
import math

import pytest
from measuring import WITHOUT_INDUCTOR

from compilewatch.contract.config import TimingSettings
from compilewatch.contract.measurements import EarlierTiming, Samples
from compilewatch.stages.shared.timing import half_width, has_enough_processes, is_no_slower

MODELS = {
    # Eager holds two temporaries of 100 MB at once. Compiled fuses them away.
    "fusable": """
        def build():
            return (lambda x: (x[:, None] * x).abs().sum(1)), (torch.randn(5000),)
    """,
    "short": "def build(): return (lambda x: x.sin().cos()), (torch.randn(8),)",
}
QUICK = {"budget": 0.1}


@pytest.fixture(scope="module")
def stored(measure):
    return measure(MODELS, stages=["performance"], timing={**QUICK, "keep_code": True, "keep_trace": True})


@pytest.mark.slow
def test_a_speedup_has_its_interval_processes_and_pairs(stored):
    for row in stored.rows("from speedups"):
        assert row["status"] == "pass"
        assert row["speedup_low"] < row["speedup"] < row["speedup_high"]
        assert row["processes"] >= 3 and row["pairs"] >= 12
        assert row["recompiles"] == 0
        assert "checked again" not in (row["warning"] or "")


@pytest.mark.slow
def test_short_calls_are_batched_and_conditions_are_recorded(stored):
    for row in stored.rows("from samples where model = 'short'"):
        assert row["calls_per_sample"] > 1
        assert len(row["eager_ms"]) == len(row["compiled_ms"]) >= 4
        assert row["load"] >= 0 and row["steal"] >= 0


@pytest.mark.slow
def test_peaks_are_each_sides_own(stored):
    row = stored.by_model("speedups")["fusable"]
    assert row["eager_peak_mb"] == pytest.approx(200, rel=0.01)
    assert 0 < row["compiled_peak_mb"] < 1


@pytest.mark.slow
def test_compile_time_is_split_and_the_warm_compile_has_the_same_code(stored):
    cold, warm = stored.rows("from compilations where model = 'fusable' order by cache")
    parts = [cold[name] for name in ("dynamo_s", "aot_autograd_s", "inductor_s", "native_s")]
    assert min(parts) > 0 and sum(parts) == pytest.approx(cold["seconds"])
    assert warm["seconds"] > 0 and 0 <= cold["queued"] < 1
    assert (cold["kernels"], cold["fingerprint"]) == (1, warm["fingerprint"])


@pytest.mark.slow
def test_code_and_trace_are_kept_on_request(stored):
    code = stored.by_model("compilations where cache = 'cold'")["short"]["code"]
    assert "cpp_fused_cos_sin" in (stored.home.path / code).read_text()
    trace = json.loads((stored.home.path / stored.by_model("speedups")["short"]["trace"]).read_text())
    assert any("Compiled" in event.get("name", "") for event in trace["traceEvents"])


@pytest.mark.slow
def test_the_fingerprint_follows_the_generated_code_and_nothing_else(stored, measure):
    moved = "# a comment that moves every line\n" + MODELS["short"].replace("x", "renamed")
    again = measure({"short": moved, "other": MODELS["short"].replace("cos", "exp")}, stages=["accuracy"])
    rows, first = again.by_model("compilations"), stored.by_model("speedups")["short"]["fingerprint"]
    assert rows["short"]["fingerprint"] == first != rows["other"]["fingerprint"]


@pytest.mark.slow
def test_the_timed_process_is_checked_and_its_recompiles_are_reported(measure):
    sources = {
        # Right for as long as the accuracy stage has left no baseline in the case's folder.
        "turns_wrong": """
            import os, pathlib
            FACTOR = 2 if pathlib.Path(os.environ["TMPDIR"], "..", "baseline.pt").exists() else 1
            def build():
                return (lambda x: x * (FACTOR if torch.compiler.is_compiling() else 1)), (torch.randn(8),)
        """,
        "recompiles": """
            torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10_000
            def build():
                words = [""]
                def forward(x):
                    words[0] += "a"
                    return x + len(words[0])
                return forward, (torch.randn(8),)
        """,
    }
    rows = measure(sources, stages=["performance"], timing=QUICK, **WITHOUT_INDUCTOR).by_model("speedups")
    assert (rows["turns_wrong"]["status"], rows["turns_wrong"]["speedup"]) == ("mismatch", None)
    assert rows["recompiles"]["recompiles"] > 0
    assert "compiled again" in rows["recompiles"]["warning"]


def process(speedup, disturbed=None):
    return Samples(eager_ms=[speedup, speedup * 1.001] * 2, compiled_ms=[1.0] * 4, disturbed=disturbed)


@pytest.mark.parametrize(
    ("processes", "seconds", "enough"),
    [
        ([process(2)] * 2, 1000, False),
        ([process(2)] * 3, 1, True),
        ([process(2), process(2.2), process(1.8)], 1, False),
        ([process(2), process(2.2), process(1.8)], 1000, True),
        ([process(2), process(2), process(2, "busy")], 1000, False),
        ([process(2, "busy")] * 6, 1, True),
    ],
    ids=["too few", "tight", "wide", "budget spent", "disturbed is repeated", "never quiet"],
)
def test_when_to_stop(processes, seconds, enough):
    assert has_enough_processes(processes, seconds, TimingSettings()) is enough


@pytest.mark.parametrize(
    ("eager_ms", "compiled_ms", "disturbed", "is_enough"),
    [(20, 10.2, None, True), (20, 8, None, True), (20, 10.6, None, False), (22, 11, None, False), (20, 10, "?", False)],
    ids=["as before", "faster", "less speedup", "both slower", "disturbed"],
)
def test_when_a_short_timing_is_enough(eager_ms, compiled_ms, disturbed, is_enough):
    samples = Samples(eager_ms=[eager_ms] * 4, compiled_ms=[compiled_ms] * 4, disturbed=disturbed)
    assert is_no_slower([samples], EarlierTiming(run_id="earlier", speedup=2, compiled_ms=10)) is is_enough


def test_a_single_process_has_no_interval(home):
    from journals import case, select, timed, write_run

    write_run(home, 1, [("performance", case("a"), timed(([4, 4.2, 3.8], [2, 2, 2])))])
    assert select(home, "select speedup, speedup_low, speedup_high from speedups") == [(2, None, None)]


@pytest.mark.parametrize("speedups", [(2, 2, 2), (2, 2.2, 1.8), (1, 1.1, 0.9, 1.2, 1, 1, 0.95)])
def test_the_stage_stops_by_the_interval_that_sql_reports(home, speedups):
    from journals import case, select, timed, write_run

    processes = [process(speedup) for speedup in speedups]
    write_run(home, 1, [("performance", case("a"), timed(*processes))])
    [(low, high)] = select(home, "select speedup_low, speedup_high from speedups")
    assert math.log(high / low) / 2 == pytest.approx(half_width(processes), rel=1e-3)
