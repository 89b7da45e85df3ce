"""Wherever a write is cut short, what was whole stays."""

from datetime import UTC, datetime

import pytest
from generating import damaged, seeded
from hypothesis import given
from hypothesis import strategies as st
from journals import checked

from compilewatch.contract.errors import CompilewatchError
from compilewatch.contract.records import Result, RunChanged
from compilewatch.store import journal

LAST = RunChanged(changed_at=datetime(2026, 1, 1, tzinfo=UTC), state="interrupted")


def result(detail, error):
    return Result(stage="accuracy", case_id="c", outcome=checked(detail=detail, error=error))


def lines(records):
    return [record.model_dump_json().encode() + b"\n" for record in records]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("journal") / "run.jsonl"


@seeded
@given(st.lists(st.builds(result, st.text(), st.floats(allow_nan=False)), min_size=1, max_size=4), st.data())
def test_a_torn_last_line_costs_only_itself(path, records, data):
    whole = data.draw(st.integers(0, len(records) - 1))
    torn = lines(records)[whole][: data.draw(st.integers(0, len(lines(records)[whole]) - 1))]
    zeros = bytes(data.draw(st.sampled_from([0, 4096])))  # as a file system may leave after a loss of power
    path.write_bytes(b"".join(lines(records)[:whole]) + torn + zeros)
    before = list(journal.read(path))
    assert [record for record, _ in before] == records[:whole]

    journal.append(path, LAST)
    assert [record for record, _ in journal.read(path)] == [*records[:whole], LAST]
    assert [record for record, _ in journal.read(path, before[-1][1] if before else 0)] == [LAST]


@seeded
@given(st.integers(0, 2), damaged(lines([result("wrong", 0.5)])[0]))
def test_damage_is_named_and_spares_what_comes_before(path, whole, line):
    path.write_bytes(b"".join([*lines([LAST] * whole), line, b"\n"]))
    found = []
    try:
        for record, _ in journal.read(path):
            found.append(record)
    except CompilewatchError as error:
        assert f"{path} is damaged at byte" in str(error)
    assert found[:whole] == [LAST] * whole
