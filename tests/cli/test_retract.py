"""Taking a run back, or correcting it by hand."""

import os
import shutil

import pytest
from journals import case, command, read, select, steady, write_run
from made_up_experiments import write_comparison

from compilewatch.contract.home import Home
from compilewatch.store import running
from compilewatch.store.publish import publish

VALUES = "select value from history order by started_at"
RAISED = "select baseline, value from regressions"


def import_days(home, values):
    lines = [f"2026-01-{day:02},net,graph_breaks,{value}" for day, value in values.items()]
    (path := home.path.with_suffix(".csv")).write_text("\n".join(["date,model,metric,value", *lines]))
    status, _, message = command(home, "import", path)
    assert (status, message.count("damaged")) == (0, 0)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    import_days(home := Home(tmp_path_factory.mktemp("original") / "home"), {1: 1, 2: 9, 3: 2})
    return home


@pytest.fixture
def wrong(original, home):
    """The id of the second of three imported runs, which has 9 graph breaks."""
    shutil.copytree(original.path, home.path)
    return sorted(home.journals.iterdir())[1].stem


def test_a_wrong_import_is_retracted_corrected_and_restored(home, wrong):
    assert command(home, "retract", wrong) == (
        0,
        f"Retracted 1 run. To undo that: compilewatch retract --undo {wrong}\n",
        "",
    )
    assert (read(home, VALUES), read(home, RAISED)) == ([(1,), (2,)], [(1, 2)])
    assert read(home, "from runs where run_id = ?", wrong) == read(home, "from results where run_id = ?", wrong) == []

    import_days(home, {2: 1})
    assert read(home, VALUES) == [(1,), (1,), (2,)]
    assert "has been imported again" in command(home, "retract", "--undo", wrong)[2]
    assert command(home, "retract", wrong)[0] == command(home, "retract", "--undo", wrong)[0] == 0
    assert read(home, VALUES) == [(1,), (1,), (2,)]
    assert (home.retracted / wrong / "1.jsonl").exists()
    assert list(home.path.glob("*.duckdb")) == [home.database]


def test_an_unknown_or_running_run_stops_the_whole_command(home, wrong):
    assert command(home, "retract", wrong, "../results")[0] == command(home, "retract", "--undo", wrong)[0] == 2
    with running.marked(home, wrong):
        assert "is still going" in command(home, "retract", wrong)[2]
    assert len(read(home, VALUES)) == 3


def test_an_experiment_is_retracted_whole(home):
    night = write_run(home, 0, [("performance", case("a"), steady(4, 2))])
    _, head = write_comparison(home)
    assert command(home, "retract", head)[1].startswith("Retracted 2 runs.")
    assert read(home, "select run_id from runs") == [(night,)]


@pytest.mark.parametrize("value", [1, 1000], ids=["as long", "longer"])
def test_a_journal_that_is_replaced_is_read_again(home, wrong, value):
    home.journal(wrong).unlink()
    import_days(other := Home(home.path.with_name("other")), {2: value})
    shutil.copy(other.journal(wrong), home.journals)
    assert read(home, VALUES) == [(1,), (value,), (2,)]


def test_a_run_whose_journal_is_damaged_is_retracted_and_restored_whole(home, wrong):
    home.journal(wrong).write_text("nonsense\n")
    assert command(home, "retract", wrong)[0] == 0
    assert read(home, VALUES) == [(1,), (2,)]
    assert command(home, "retract", "--undo", wrong)[0] == 0
    assert read(home, VALUES) == [(1,), (9,), (2,)]


def test_journals_that_were_only_copied_or_left_behind_change_nothing(home, wrong):
    os.utime(home.journal(wrong), ns=(1, 1))
    before = home.database.stat()
    assert (len(read(home, VALUES)), home.database.stat().st_ino) == (3, before.st_ino)
    assert select(home, f"select modified_ns from raw.published where journal = '{wrong}'") == [(1,)]
    shutil.rmtree(home.journals)
    assert len(read(home, VALUES)) == 3
    publish(home)
    assert len(read(home, VALUES)) == 3
