"""An import says what it assumed or ignored, and refuses what it could misread."""

import pytest
from journals import command, read

from compilewatch.contract.errors import UsageError
from compilewatch.store.exchange.files import read_rows, read_texts
from compilewatch.store.exchange.rows import ImportOptions

USUAL_NAME = "inductor_huggingface_amp_training_cuda_accuracy"
ACCURACY = "dev,name,batch_size,accuracy\ncuda,a,1,pass\n"


@pytest.fixture
def rows_and_notes(tmp_path):
    def run(text, name="history.csv", **flags):
        (path := tmp_path / name).write_text(text)
        notes = []
        return list(read_rows(read_texts([path]), ImportOptions(**flags), notes.append)), "\n".join(notes)

    return run


@pytest.mark.parametrize(
    ("separator", "day", "large", "decimal"),
    [
        (";", "2026-01-{}", "1,012", "point"),
        (";", "{}.01.2026", "1.012", "comma"),
        ("\t", "{}.01.2026", "1.012", "comma"),
        (",", "{}.01.2026", "1.012", "comma"),
        (",", "{}/01/2026", "1.012", "comma"),
        ("\t", "2026-01-{}", "1.012", "comma"),
    ],
)
def test_thousands_beside_whole_numbers_need_the_flag(rows_and_notes, separator, day, large, decimal):
    lines = [("date", "model", "metric", "value")]
    lines += [(day.format(13), "a", "compiled_ms", "987"), (day.format(14), "a", "compiled_ms", large)]
    text = "\n".join(map(separator.join, lines))
    with pytest.raises(UsageError, match=r"line 3: .* 1\.012 or 1012\. Give --decimal point or --decimal comma"):
        rows_and_notes(text)
    assert [row.measures["compiled_ms"] for row in rows_and_notes(text, decimal=decimal)[0]] == [987, 1012]


def test_the_flags_decide_on_the_command_line(home, tmp_path):
    (path := tmp_path / "history.csv").write_text("date;model;metric;value\n26/01/13 02:00;a;compiled_ms;1,012\n")
    flags = ("--date-order", "ymd", "--decimal", "point", "--timezone", "Europe/Berlin", "--variant", "mine")
    assert command(home, "import", path, *flags)[::2] == (0, "")
    assert read(home, "select run_id[:15], variant, compiled_ms from speedups") == [("20260113-010000", "mine", 1012)]


def test_a_settled_notation_is_announced(rows_and_notes):
    text = "date;model;metric;value\n03/02/2026 02:00;a;compiled_ms;1.012\n13/02/2026 02:00;a;compiled_ms;987,5\n"
    rows, notes = rows_and_notes(text)
    assert (f"{rows[0].run.date:%m-%d}", rows[0].measures) == ("02-03", {"compiled_ms": 1012})
    assert "as day, month, year" in notes and "as UTC" in notes and "read '1.012' as 1012" in notes


def test_further_columns_keep_series_apart_or_are_named(home, tmp_path):
    (path := tmp_path / "history.csv").write_text(
        "date,model,metric,value,Batch Size,unit,torch,host,commit\n"
        "2026-01-13,a,compiled_ms,10,8,ms,2.13,one,abc\n"
        "2026-01-14,a,compiled_ms,0.08,64,seconds,2.13,one,abd\n"
        "2026-01-15,a,compiled_ms,50000,8,us,2.14,two,abe\n"
    )
    status, _, notes = command(home, "import", path)
    assert status == 0 and "ignored the column 'commit'" in notes and "read the column 'host' as machine" in notes
    assert "converted compiled_ms from seconds" in notes
    columns = "runs.torch_version, runs.machine, batch_size, compiled_ms"
    assert read(home, f"select {columns} from speedups join runs using (run_id) order by run_id") == [
        ("2.13", "one", 8, 10),
        ("2.13", "one", 64, 80),
        ("2.14", "two", 8, 50),
    ]
    assert read(home, "from regressions") == []

    path.write_text("date,model,metric,value,bs,host\n2026-01-13,a,speedup,2,16,one\n")
    status, _, message = command(home, "import", path)
    assert status == 2 and "a has the batch size 16 here, and already 8" in message


@pytest.mark.parametrize(("metric", "unit"), [("compiled_ms", "MB"), ("compiled_ms", "it/s"), ("speedup", "%")])
def test_a_unit_that_does_not_suit_its_metric_is_refused(rows_and_notes, metric, unit):
    with pytest.raises(UsageError, match=f"line 2: {metric} cannot be in '{unit}'"):
        rows_and_notes(f"date,model,metric,value,unit\n2026-01-13,a,{metric},5,{unit}\n")


@pytest.mark.parametrize(
    ("name", "variant", "day", "note"),
    [
        (f"2026-01-13_{USUAL_NAME}", "default", "2026-01-13 00", "took the date 2026-01-13 from its name"),
        (f"20260113-0200-{USUAL_NAME}", "default", "2026-01-13 02", "as UTC"),
        (f"{USUAL_NAME}_13.01.2026", "default", "2026-01-13 00", "took the date"),
        (USUAL_NAME.replace("r_h", "r_freezing_2026_01_13_h"), "freezing", "2026-01-13 00", "took the date"),
        (f"Copy of {USUAL_NAME} (1)", "default", "", "ignored 'copy of '"),
        (f"run7_aot_{USUAL_NAME}", "aot_inductor", "", "ignored 'run7_'"),
        (USUAL_NAME.replace("inductor", "mine"), "mine", "", "took 'mine' in its name for a backend"),
        ("hf-training-AMP", "default", "", "took the mode training from its name"),
    ],
)
def test_a_harness_file_with_more_in_its_name(rows_and_notes, name, variant, day, note):
    [row], notes = rows_and_notes(ACCURACY, f"{name}.csv")
    assert (row.facts.variant, row.facts.mode, row.facts.dtype) == (variant, "training", "autocast")
    assert f"{row.run.date:%Y-%m-%d %H}".startswith(day) and note in notes


def test_what_a_renamed_harness_file_does_not_say_is_announced(rows_and_notes):
    assert "assumed --mode inference --dtype native --variant default" in rows_and_notes(ACCURACY, "results.csv")[1]
    [row], notes = rows_and_notes(ACCURACY, "results.csv", mode="training", dtype="bf16", variant="freezing")
    assert (row.facts.mode, row.facts.dtype, row.facts.variant) == ("training", "bfloat16", "freezing")
    assert "assumed" not in notes
    assert "ignored --mode inference" in rows_and_notes(ACCURACY, f"{USUAL_NAME}.csv", mode="inference")[1]
    with pytest.raises(UsageError, match=r"in its name, .*--date-order dmy"):
        rows_and_notes(ACCURACY, f"03-02-2026_{USUAL_NAME}.csv")


def test_odd_text_makes_no_device(rows_and_notes):
    text = ACCURACY + "CUDA:0,b,1,pass\nWARNING cuda,c,1,pass\n"
    with pytest.raises(UsageError, match=r"line 4: 'WARNING cuda' is not a torch device.*--device"):
        rows_and_notes(text)
    rows, notes = rows_and_notes(text, device="cuda")
    assert {row.run.device for row in rows} == {"cuda"} and "took the device 'WARNING cuda' as cuda" in notes
    [row], notes = rows_and_notes("date,model,metric,value,device\n2026-01-13,a,speedup,2,A100\n")
    assert row.run.device == "a100" and "kept 'A100' as a device" in notes


@pytest.mark.parametrize(
    "text",
    [
        "date,model,metric,value\n2026-01-13,a,status,pass\n2026-01-13,b,status,\n2026-01-13,c,status,N/A\n",
        ACCURACY + "cuda,b,1,\n",
        "dev,name,speedup,abs_latency\ncuda,a,2,5\ncuda,b,,\n",
        "dev,name,graphs\ncuda,a,1\ncuda,b,\n",
    ],
)
def test_an_empty_status_was_not_measured(rows_and_notes, text):
    assert [(row.facts.model, row.facts.status) for row in rows_and_notes(text)[0]] == [("a", "pass")]


def test_an_accent_that_is_written_in_two_ways_makes_one_model(rows_and_notes):
    rows, _ = rows_and_notes("date,model,metric,value\n2026-01-13,\xf6,speedup,2\n2026-01-14,o\u0308,speedup,2\n")
    assert [row.facts.model for row in rows] == ["\xf6", "\xf6"]
