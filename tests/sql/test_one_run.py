"""The views that show what one run measured."""

import math
from datetime import UTC, datetime

import pytest
from journals import blocked, case, checked, covered, loaded, read, timed, write_run
from pytest import approx

from compilewatch.contract.home import Home
from compilewatch.contract.measurements import Compilation, DynamoEvent, Outcome, Samples
from compilewatch.store.publish import publish


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    good, wrong, busy, odd = case("good", suite="s"), case("wrong", suite="s"), case("busy"), case("odd")
    times = timed(([4, 4], [4, 4]), ([4, 4], [2, 2]), ([4, 4], [1, 1]))
    times = times.model_copy(
        update={
            "compilation": Compilation(cache="warm", seconds=2),
            "performance": times.performance.model_copy(update={"eager_peak_mb": 30, "compiled_peak_mb": 20}),
        }
    )
    disturbed = Samples(eager_ms=[90], compiled_ms=[1], disturbed="load")
    frames = [DynamoEvent(reason="generator", file="m.py", line=9)]
    rows = [
        ("load", good, loaded()),
        ("coverage", good, covered(breaks=3, recompiles=2, captured_ops=8, skipped_frames=frames)),
        ("accuracy", good, checked(fallbacks={"aten.sort": 2}, cudagraph_skips=1)),
        ("performance", good, times),
        ("coverage", wrong, Outcome(status="crash", detail="SIGSEGV")),
        ("accuracy", wrong, checked("mismatch", error=math.inf)),
        ("performance", wrong, blocked("performance", wrong, "accuracy")),
        ("performance", busy, timed(*[([3], [1])] * 3, disturbed)),
        ("performance", odd, timed(([0, math.nan, 6], [1, 1, 2]), ([], []))),
        ("load", case("lost", suite="s"), None),
        ("load", case("left out", suite="s"), Outcome(status="skipped")),
    ]
    write_run(home, 0, rows, state="interrupted")
    publish(home)
    return home


EXPECTED = {
    "select started_at, track, state, torch_version, device, runner, machine from runs": [
        (datetime(2026, 1, 1, tzinfo=UTC), "default", "interrupted", "2.13.0", "cpu", "local", "Xeon, 2 threads, local")
    ],
    "select batch_size, parameter_count, input_shapes, spec from cases where model = 'good'": [
        (8, 10, "float32[8, 4]", "good.py")
    ],
    "select stage, status, detail, blocked_by from results where model = 'wrong' or model is null": [
        ("accuracy", "mismatch", None, None),
        ("coverage", "crash", "SIGSEGV", None),
        ("environment", "pass", None, None),
        ("performance", "skipped", None, "accuracy"),
    ],
    "select model, pct_ops, pct_time, graph_breaks, unique_graph_breaks, recompiles, cudagraph_skips from coverage": [
        ("good", 0.8, 0.75, 3, 1, 2, 1),
        ("wrong", None, None, None, None, None, None),
    ],
    "select model, reason, file, line, count from graph_breaks": [("good", "item", "m.py", 7, 3)],
    "select model, reason, count from recompiles": [("good", "size", 2)],
    "select model, reason, line from skipped_frames": [("good", "generator", 9)],
    "select model, operator, count from eager_fallbacks": [("good", "aten.sort", 2)],
    "select model, status, error, eager_error from accuracy": [
        ("good", "pass", 1e-7, 1e-7),
        ("wrong", "mismatch", math.inf, 1e-7),
    ],
    "select cache, seconds from compilations where model = 'good'": [("cold", 20), ("warm", 2)],
    "select process, eager_ms, disturbed from samples where model = 'busy' and process > 2": [
        (3, [3], None),
        (4, [90], "load"),
    ],
    "select model, eager_ms, compiled_ms, speedup, processes, pairs from speedups": [
        ("busy", 3, 1, approx(3), 3, 3),
        ("good", 4, 2, approx(2), 3, 6),
        ("odd", 6, 2, approx(3), 1, 1),
        ("wrong", None, None, None, None, None),
    ],
    # The three logarithms have a mean and a standard deviation of ln 2, and t is 4.303.
    "select speedup_low, speedup_high from speedups where model in ('good', 'odd')": [
        (approx(2 ** (1 - 4.303 / 3**0.5)), approx(2 ** (1 + 4.303 / 3**0.5))),
        (None, None),
    ],
    "select cold_compile_s, warm_compile_s, eager_peak_mb, compiled_peak_mb from speedups where model = 'good'": [
        (20, 2, 30, 20)
    ],
    "select planned, passed, skipped, pass_rate, geomean_speedup from summary where suite = 's'": [
        (4, 1, 1, 0.25, approx(2))
    ],
    "select metric, value from history where model = 'good' and metric not like '%status'": [
        ("cold_compile_s", 20),
        ("compiled_ms", 2),
        ("compiled_peak_mb", 20),
        ("eager_ms", 4),
        ("eager_peak_mb", 30),
        ("error", 1e-7),
        ("graph_breaks", 3),
        ("pct_ops", 0.8),
        ("recompiles", 2),
        ("speedup", approx(2)),
        ("warm_compile_s", 2),
    ],
    # The run was interrupted, so its crash is no point.
    "select metric, value from history where model = 'wrong' and metric != 'cold_compile_s'": [
        ("accuracy_status", 0),
    ],
    "select distinct cause from no_baseline": [("the first run on this track and device",)],
    "select count(*) from regressions": [(0,)],
}


@pytest.mark.parametrize("sql", EXPECTED)
def test_rows(home, sql):
    assert read(home, f"{sql} order by all") == EXPECTED[sql]
