"""A history is read rightly or refused, however it was saved."""

import csv
import io
import json
import math
from datetime import UTC, date, datetime

import pytest
from generating import damaged, seeded
from hypothesis import given
from hypothesis import strategies as st

from compilewatch.contract.errors import UsageError
from compilewatch.store.exchange.files import read_rows, read_texts
from compilewatch.store.exchange.rows import ImportOptions

NAMES = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=8).filter(
    lambda name: name == name.strip() and not name.startswith("'")
)
VALUES = st.builds(lambda digits, places: digits / 10**places, st.integers(1, 10**7), st.integers(0, 4))
ROWS = st.lists(st.tuples(st.dates(date(2000, 1, 1), date(2060, 1, 1)), NAMES, VALUES), min_size=1, max_size=4)
RECORD = {
    "benchmark": {"mode": "inference", "dtype": "float32", "extra_info": {"device": "cpu", "batch_size": 2}},
    "model": {"name": "net", "backend": "inductor", "origins": ["timm_models"]},
    "metric": {"name": "speedup", "benchmark_values": [1.5]},
}
FILES = [
    b"date,model,metric,value\n2026-01-13,net,compiled_ms,41.2\n2026-01-14 03:00+02:00,net,graph_breaks,0\n",
    b"dev,name,batch_size,speedup,abs_latency,compilation_latency,graph_breaks\ncpu,net,2,1.5,10.25,20.5,0\n",
    b"dev,name,batch_size,accuracy,calls_captured\ncpu,net,2,pass,12\ncpu,other,2,fail_to_run,0\n",
    json.dumps(RECORD).encode() + b"\n",
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "history"

    def entries(data, **flags):
        path.write_bytes(data)
        return read_rows(read_texts([path]), ImportOptions(datetime(2026, 1, 1, tzinfo=UTC), **flags), print)

    return entries


def saved(rows, separator, mark, day_format, encoding="utf-8", quoting=csv.QUOTE_MINIMAL, newline="\n"):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=newline)
    writer.writerow(["date", "model", "metric", "value"])
    writer.writerows([f"{day:{day_format}}", name, "eager_ms", str(ms).replace(".", mark)] for day, name, ms in rows)
    return text.getvalue().encode(encoding)


def as_rows(entries):
    return [(each.run.date.date(), each.facts.model, each.measures["eager_ms"]) for each in entries]


@seeded
@given(
    ROWS,
    st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%b %d, %Y"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_what_a_spreadsheet_saves_is_read_as_it_was_meant(read, rows, marks, day_format, encoding, quoting, newline):
    data = saved(rows, *marks, day_format, encoding, quoting, newline)
    try:
        entries = read(data)
    except UsageError as error:
        assert "--decimal" in str(error) and all(len(str(ms).partition(".")[2]) == 3 for _, _, ms in rows)
        entries = read(data, decimal="comma" if marks[1] == "," else "point")
    assert as_rows(entries) == rows


@seeded
@given(
    ROWS,
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%a %d/%m/%Y", "%H:%M %d/%m/%Y", "%d%m%Y"]),
)
def test_a_doubtful_spelling_is_never_misread(read, rows, separator, mark, day_format):
    try:
        assert as_rows(read(saved(rows, separator, mark, day_format))) == rows
    except UsageError as error:
        assert "is unclear" in str(error) or "decimals or thousands" in str(error)


@seeded
@given(st.sampled_from(FILES).flatmap(damaged))
def test_a_damaged_file_gives_values_that_can_be_stored_or_a_message(read, data):
    try:
        entries = read(data)
    except UsageError as error:
        assert str(error).endswith("Nothing was imported.")
    else:
        assert all(entry.facts.with_measures(entry.measures).model_dump_json() for entry in entries)
        assert all(math.isfinite(value) and value >= 0 for entry in entries for value in entry.measures.values())
