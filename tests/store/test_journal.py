import math
from datetime import UTC, datetime

import pytest
from journals import checked

from compilewatch.contract.errors import InfrastructureError, UsageError
from compilewatch.contract.records import Result, RunChanged
from compilewatch.store import journal


def change(detail):
    return RunChanged(changed_at=datetime(2026, 1, 1, tzinfo=UTC), state="failed", detail=detail)


def records(path, offset=0):
    return [record for record, _ in journal.read(path, offset)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal" / "run.jsonl"


def test_reading_goes_on_from_an_offset(path):
    journal.append(path, change("two\nlines \u2028 é"), change("second"))
    (first, offset), (_, end) = journal.read(path)
    assert first == change("two\nlines \u2028 é")
    assert records(path, offset) == [change("second")]
    assert end == path.stat().st_size


def test_numbers_that_json_lacks_survive(path):
    journal.append(
        path, *(Result(stage="accuracy", case_id="c", outcome=checked(error=e)) for e in (math.inf, math.nan))
    )
    infinite, undefined = (record.outcome.accuracy.error for record in records(path))
    assert infinite == math.inf and math.isnan(undefined)


@pytest.mark.parametrize("whole", [0, 1])
@pytest.mark.parametrize("kept", [1, 30, -1])
def test_a_torn_last_line_is_not_read_and_the_next_append_removes_it(path, whole, kept):
    journal.append(path, *[change("whole")] * whole)
    with path.open("ab") as file:
        file.write((change("torn").model_dump_json() + "\n").encode()[:kept])
    assert records(path) == [change("whole")] * whole
    journal.append(path, change("next"))
    assert records(path) == [change("whole")] * whole + [change("next")]


def test_a_damaged_line_is_named(path):
    journal.append(path, change("whole"))
    size = path.stat().st_size
    path.write_bytes(path.read_bytes() + b"{]\n")
    with pytest.raises(InfrastructureError, match=f"run.jsonl is damaged at byte {size}"):
        records(path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.jsonl").write_text('{"record": "started", "format": 99}\n')
    with pytest.raises(UsageError, match="newer compilewatch"):
        records(tmp_path / "run.jsonl")
