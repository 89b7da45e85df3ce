"""Runs have the order in which they were made, whatever the clock said."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from journals import case, checked, command, environment, read

from compilewatch.contract.config import Config
from compilewatch.contract.home import Home
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.plan import Plan
from compilewatch.contract.records import Result
from compilewatch.execution import run_journal
from compilewatch.execution.run_journal import RunJournal

NET = case("net")
PLAN = Plan(
    config=Config(), device="cpu", cases={NET.id: NET}, stages={"environment": ["environment"], "accuracy": [NET.id]}
)
IN_ORDER = "select run_id from runs order by ordered_at, run_id"


def run_with_clock(home, status, hours):
    """Store a run as a machine would whose clock is `hours` ahead."""

    class WrongClock(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=hours)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run_journal, "datetime", WrongClock)
        journal = RunJournal.new(home, PLAN, "local")
        with journal.in_progress():
            machine = Outcome(status="pass", environment=environment())
            journal.add_results([Result(stage="environment", case_id="environment", outcome=machine)])
            journal.add_results([Result(stage="accuracy", case_id=NET.id, outcome=checked(status))])
    return journal.run_id


def import_day(home, day):
    (path := home.path.with_suffix(".csv")).write_text(f"date,model,metric,value\n{day},other,graph_breaks,1")
    return command(home, "import", path)


@pytest.mark.parametrize("clocks", [(2, 0), (0, -90_000)], ids=["ahead", "behind"])
def test_a_new_failure_is_a_regression_whatever_the_clock_said(home, clocks):
    good, bad = run_with_clock(home, "pass", clocks[0]), run_with_clock(home, "mismatch", clocks[1])
    home.database.unlink()
    assert read(home, "select last_good_run, first_bad_run, state from regressions") == [(good, bad, "open")]
    for gate in ("regression", "open", "failure"):
        status, text, _ = command(home, "report", "--format", "json", "--fail-on", gate)
        assert (status, json.loads(text)["run_id"], json.loads(text)["previous_run"]) == (1, bad, good)
    assert command(home, "accept", "net", "--note", "known")[0] == command(home, "report", "--fail-on", "open")[0] == 0


def test_what_is_imported_goes_by_its_date_among_runs_with_a_wrong_clock(home, tmp_path):
    ahead, right = run_with_clock(home, "pass", 90_000), run_with_clock(home, "pass", -1)
    elsewhere = Home(tmp_path / "kit")
    from_kit = run_with_clock(elsewhere, "mismatch", 0)
    assert command(home, "import", elsewhere.journal(from_kit))[0] == import_day(home, "2026-01-01")[0] == 0
    old, *others = (run_id for (run_id,) in read(home, IN_ORDER))
    assert (old.startswith("20260101"), others) == (True, [ahead, right, from_kit])
    assert command(home, "report", "--fail-on", "regression")[0] == 1


def test_a_date_in_the_future_is_refused(home, tmp_path):
    elsewhere = Home(tmp_path / "kit")
    from_kit = command(home, "import", elsewhere.journal(run_with_clock(elsewhere, "pass", 2)))
    for status, _, message in (from_kit, import_day(home, (datetime.now(UTC) + timedelta(days=2)).date())):
        assert (status, "is in the future" in message) == (2, True)
    assert list(home.journals.glob("*.jsonl")) == []
