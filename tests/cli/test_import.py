import json
import os
from datetime import UTC, datetime

import pytest
from journals import command, read
from pytest import approx

from compilewatch.store import journal
from compilewatch.store.exchange.files import read_rows, read_texts
from compilewatch.store.exchange.rows import ImportOptions

HEADER = "date,model,metric,value\n"
PLAIN = f"""{HEADER}2026-01-13,é,compiled_ms,1.5
2026-01-13,é,pct_ops,0.95
2026-01-13,é,graphs,2
2026-01-14,é,compiled_ms,4.5
2026-01-14,é,pct_ops,0.9
2026-01-14,é,graphs,3
"""
ACCURACY = "inductor_huggingface_amp_training_cuda_accuracy.csv"
PERFORMANCE = ACCURACY.replace("accuracy", "performance")


def saved(folder, text, name="history.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def test_a_plain_history_is_judged_and_is_added_once(home, tmp_path):
    path = saved(tmp_path, PLAIN)
    status, out, _ = command(home, "import", path, "--torch", "2.9", "--machine", "box")
    assert status == 0 and out.startswith("Imported 6 rows into 2 runs")
    assert read(home, "select distinct torch_version, machine, state from runs") == [("2.9", "box", "completed")]
    assert read(home, "select pct_ops, graphs from coverage order by run_id") == [(0.95, 2), (0.9, 3)]
    assert read(home, "select compiled_ms from speedups order by run_id") == [(1.5,), (4.5,)]
    assert read(home, "select metric from regressions order by all") == [("compiled_ms",), ("pct_ops",)]
    assert 'compilewatch query "select started_at, value from history' in command(home, "report")[1]

    journals = {each: each.read_bytes() for each in home.journals.iterdir()}
    assert command(home, "import", path, path, "--machine", "box")[1].startswith("Nothing to add")
    assert {each: each.read_bytes() for each in home.journals.iterdir()} == journals

    saved(tmp_path, PLAIN + "2026-01-14,é,speedup,2\n2026-01-12,é,pct_ops,1\n")
    assert command(home, "import", path, "--machine", "box")[1].startswith("Imported 2 rows into 2 runs")
    history = read(home, "select run_id, metric, value from history order by all")
    assert len(history) == 8
    home.database.unlink()
    assert read(home, "select run_id, metric, value from history order by all") == history


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN.replace(",", ";").replace(".", ","), "utf-8-sig"),
        (PLAIN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (PLAIN.replace("\n", "\r"), "utf-8"),
        ('sep=,\n"Nightly, all models",,\n\n' + PLAIN.replace("\n", ",\n,,,\n"), "utf-8"),
        (PLAIN.replace(HEADER, '"Date", MODEL ,Metric,Value\n').replace("compiled_ms", "Compiled MS"), "utf-8"),
        (PLAIN.replace("2026-01-13", "13.01.2026").replace("2026-01-14", '"Jan 14, 2026"'), "utf-8"),
        (PLAIN.replace("0.95", "95%").replace("1.5", '"1,5"') + HEADER + "2026-01-14,é,speedup,\n", "utf-8"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same(tmp_path, text, encoding):
    def entries(path):
        return [(row.run, row.facts, row.measures) for row in read_rows(read_texts([path]), ImportOptions(), print)]

    assert entries(saved(tmp_path, text, "saved.csv", encoding)) == entries(saved(tmp_path, PLAIN))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN + "2026-01-15,a,compiled_ms,fast\n", "line 8: 'fast' is not a number"),
        (PLAIN + "2026-01-15,a,compiled_ms,1,5\n", "line 8: the header has 4 cells and this row has 5"),
        (PLAIN + "\n2026-01-15,a,compiled\n", "line 9: the header has 4 cells and this row has 3"),
        (PLAIN + "2026-01-15,a,speed_up,1\n", "line 8: there is no metric 'speed_up'. Did you mean 'speedup'?"),
        (PLAIN + "2026-01-15,a,compiled_ms,0\n", "line 8: compiled_ms is 0, and must be above 0"),
        (PLAIN + "2026-01-15,a,compiled_ms,1e999\n", "line 8: compiled_ms is inf"),
        (PLAIN + "2026-01-15,a,graphs,1.5\n", "line 8: graphs is 1.5, and must be a count"),
        (PLAIN + "2026-01-15,a,pct_ops,95\n", "line 8: pct_ops is 95, and must be from 0 to 1"),
        (PLAIN + "2026-01-15,,speedup,1\n", "line 8: the model has no name"),
        (PLAIN + "02/03/2026,a,speedup,1\n", "line 8: the order of day and month"),
        (PLAIN + '2026-01-15,"a,speedup,1\n', "line 8: the quotes do not pair up"),
        (PLAIN + "2026-01-14,é,graphs,4\n", "line 8: graphs of é is 4.0 here, and already 3.0"),
        ("day,name,ms\n1,a,2\n", "line 1: found no header"),
        ("", "line 1: the file is empty"),
        (HEADER, "has a header and no values"),
        ("dev,name,accuracy\ncpu,a,passed\n", "line 2: 'passed' is not one of the harness's accuracy values"),
        ('{"benchmark": {}}\n', "line 1: the harness's record lacks 'model'"),
        ('\n{"benchmark": \n', "line 2: this is not a line of JSON"),
    ],
)
def test_a_bad_file_is_named_with_its_line_and_nothing_is_imported(home, tmp_path, text, cause):
    good = saved(tmp_path, HEADER + "2025-01-01,a,speedup,1\n", "good.csv")
    status, out, message = command(home, "import", good, saved(tmp_path, text))
    assert (status, out) == (2, "")
    assert "history.csv" in message and cause in message and "Nothing was imported" in message
    assert not home.journals.exists()


def test_a_full_disk_leaves_nothing_half_imported(home, tmp_path, monkeypatch):
    append = journal.append_lines

    def append_once(path, *records):
        if home.journals.exists():
            raise OSError(28, "No space left on device")
        append(path, *records)

    monkeypatch.setattr(journal, "append_lines", append_once)
    status, _, message = command(home, "import", saved(tmp_path, PLAIN))
    assert status == 3 and "No space left" in message
    assert list(home.journals.iterdir()) == []


def test_the_harness_csv(home, tmp_path):
    accuracy = "dev,name,batch_size,accuracy,graph_breaks\ncuda,a,1,pass,2\ncuda,b,1,fail_to_run,0\n"
    accuracy += "cuda,c,1,pass_due_to_skip,0\n"
    performance = "dev,name,batch_size,speedup,abs_latency,compilation_latency,eager_peak_mem,dynamo_peak_mem\n"
    performance += "cuda,a,8,2.0,5.0,30,1.5,1.25\ncuda,b,0,0,0,0,0,0\ncpu,a,8,1.5,50,30,110,118\n"
    coverage = "dev,name,batch_size,graphs,graph_calls,captured_ops,total_ops,pct_ops,pct_time\ncuda,a,1,2,2,0,-1,0,0\n"
    names = (ACCURACY, PERFORMANCE, "dynamo_huggingface_amp_training_cuda_coverage.csv")
    paths = [saved(tmp_path, text, name) for text, name in zip((accuracy, performance, coverage), names, strict=True)]
    for path in paths:
        os.utime(path, (0, datetime(2026, 5, 6, 7, tzinfo=UTC).timestamp()))
    assert "Taking 2026-05-06" in command(home, "import", *paths)[2]

    assert read(home, "select distinct suite, mode, dtype, variant from cases") == [
        ("huggingface", "training", "autocast", "default")
    ]
    assert read(home, "select model, status from accuracy order by all") == [
        ("a", "pass"),
        ("b", "error"),
        ("c", "skipped"),
    ]
    columns = "device, model, status, batch_size, eager_ms, compiled_ms, cold_compile_s, compiled_peak_mb"
    assert read(home, f"select {columns} from speedups order by all") == [
        ("cpu", "a", "pass", 8, 75, 50, 30, None),
        ("cuda", "a", "pass", 8, 10, 5, 30, 1250),
        ("cuda", "b", "error", 1, None, None, None, None),
    ]
    assert read(home, "select model, graphs, graph_breaks, total_ops, pct_ops from coverage") == [
        ("a", 2, 2, None, None)
    ]


def test_the_harness_json_lines_agree_with_its_csv(home, tmp_path):
    benchmark = {"mode": "training", "dtype": "amp", "extra_info": {"device": "cuda", "batch_size": 8}}
    model = {"name": "a", "backend": "inductor", "origins": ["huggingface"]}
    metrics = [
        {"name": "accuracy", "extra_info": {"benchmark_values": ["fail_accuracy"]}},
        {"name": "speedup", "benchmark_values": [1.23456789]},
        {"name": "abs_latency", "benchmark_values": [10]},
    ]
    lines = "".join(json.dumps({"benchmark": benchmark, "model": model, "metric": each}) + "\n" for each in metrics)
    assert command(home, "import", saved(tmp_path, lines, "out.json"), "--date", "2026-01-01")[0] == 0
    assert read(home, "select status from accuracy") == [("mismatch",)]
    assert read(home, "select eager_ms from speedups") == [(approx(12.3456789),)]
    path = saved(tmp_path, "dev,name,batch_size,speedup,abs_latency\ncuda,a,8,1.234568,10.000000\n", PERFORMANCE)
    assert command(home, "import", path, "--date", "1 Jan 2026")[1].startswith("Nothing to add")
    status, _, message = command(home, "import", path, "--date", "2026-01-01", "--torch", "2.16")
    assert status == 2 and "already has torch unknown" in message


def test_a_model_that_lost_its_row_has_crashed_if_the_whole_suite_ran(home, tmp_path):
    header = "dev,name,batch_size,accuracy\n"
    command(
        home, "import", saved(tmp_path, header + "cuda,a,1,pass\ncuda,b,1,pass\n", ACCURACY), "--date", "2026-01-01"
    )
    second = (saved(tmp_path, header + "cuda,a,1,pass\n", ACCURACY), "--date", "2026-01-02")
    assert "No row for 1 model of the import before, such as b" in command(home, "import", *second)[2]
    assert read(home, "from regressions") == []
    command(home, "import", *second, "--whole-suite")
    assert read(home, "select model, status from regressions") == [("b", "missing")]
    assert read(home, "select pass_rate from summary order by run_id") == [(1,), (0.5,)]
    assert "python benchmarks/dynamo/huggingface.py --accuracy --training --amp" in command(home, "report")[1]


def test_a_slowdown_of_every_imported_model_is_one_event_that_fails_the_gate(home, tmp_path):
    rows = [f"2026-01-0{day},m{n},compiled_ms,{(n + 1) * 3**day}\n" for day in (1, 2) for n in range(10)]
    command(home, "import", saved(tmp_path, HEADER + "".join(rows)))
    assert read(home, "from regressions") == []
    status, out, _ = command(home, "report", "--fail-on", "regression")
    assert status == 1 and "everything is 200% slower" in out and "may be the machine or the compiler" in out
