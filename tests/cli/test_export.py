import json

import duckdb
import pytest
from journals import blocked, case, checked, command, covered, read, steady, write_run

from compilewatch.contract.home import Home

STEM = "inductor_custom_native_inference_cpu"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    good, wrong = case("=1+1"), case("wrong")
    rows = [
        ("coverage", good, covered(breaks=2)),
        ("accuracy", good, checked()),
        ("performance", good, steady(8, 2)),
        ("accuracy", wrong, checked("mismatch")),
        ("performance", wrong, blocked("performance", wrong, "accuracy")),
        ("performance", case("lost"), None),
    ]
    write_run(home, 0, rows)
    write_run(home, 1, rows)
    return home


def test_the_harness_csv_has_no_formula_and_zeros_for_a_failure(source, tmp_path):
    status, out, _ = command(source, "export", "--output", tmp_path)
    assert (status, len(out.splitlines())) == (0, 3)
    assert (tmp_path / f"{STEM}_performance.csv").read_text().splitlines() == [
        "dev,name,batch_size,speedup,abs_latency,compilation_latency,compression_ratio,eager_peak_mem,dynamo_peak_mem,"
        "calls_captured,unique_graphs,fallbacks_to_eager,graph_breaks,unique_graph_breaks,autograd_captures,"
        "autograd_compiles,cudagraph_skips",
        "cpu,'=1+1,,4.0,2.0,20.0,,,,1,1,0,2,1,0,0,",
        "cpu,lost," + ",0" * 14,
        "cpu,wrong," + ",0" * 14,
    ]


def test_the_harness_json_lines_keep_text_apart(source, tmp_path):
    command(source, "export", "--format", "json", "--output", tmp_path)
    first, second, *_ = map(json.loads, (tmp_path / f"{STEM}_accuracy.json").read_text().splitlines())
    assert first["model"] == {"name": "=1+1", "type": "OSS model", "backend": "inductor", "origins": ["custom"]}
    assert first["metric"] == {"name": "accuracy", "extra_info": {"benchmark_values": ["pass"]}}
    assert second["metric"] == {"name": "calls_captured", "benchmark_values": [1]}


@pytest.mark.parametrize("output_format", ["csv", "json"])
def test_what_is_exported_can_be_imported(source, home, tmp_path, output_format):
    paths = command(source, "export", "--format", output_format, "--output", tmp_path)[1].splitlines()
    assert command(home, "import", *paths)[0] == 0
    for sql in (
        "select model, variant, status from accuracy",
        "select model, eager_ms, compiled_ms, speedup, cold_compile_s from speedups where status = 'pass'",
        "select model, graphs, pct_ops, pct_time, graph_breaks from coverage",
    ):
        assert set(read(home, sql)) == set(read(source, sql)) != set()


@pytest.mark.parametrize(("run", "runs"), [([], 2), (["night-0000"], 1)])
def test_parquet(source, tmp_path, run, runs):
    folder = tmp_path / "it's"
    command(source, "export", *run, "--format", "parquet", "--output", folder)
    rows = duckdb.execute(
        "select model, speedup from read_parquet(?) where speedup > 0", [f"{folder}/speedups.parquet"]
    )
    assert rows.fetchall() == [("=1+1", 4)] * runs
    assert {"history", "regressions", "runs"} < {path.stem for path in folder.iterdir()}


def test_a_folder_that_cannot_be_written(source, tmp_path):
    (tmp_path / "file").touch()
    status, _, message = command(source, "export", "--output", tmp_path / "file")
    assert status == 2 and "Cannot write to" in message
