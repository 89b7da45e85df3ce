import random
import shutil
import subprocess
import sys

import pytest
from journals import assert_same_verdicts, case, checked, command, episode_ids, read, select, steady, write_run

from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.store import publish as publishing
from compilewatch.store import running, updates
from compilewatch.store.publish import publish

HOLD_OPEN = """
import sys, duckdb
database = duckdb.connect(sys.argv[1], read_only=True)
for _ in sys.stdin:
    print(database.execute("select count(*) from runs").fetchone()[0], flush=True)
"""


def write(home, night, status="pass"):
    return write_run(home, night, [("accuracy", case("a"), checked(status))])


def test_a_reader_in_another_process_blocks_nothing_and_keeps_its_snapshot(home):
    write(home, 0)
    publish(home)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD_OPEN, home.database], **pipes) as reader:

        def count():
            print(file=reader.stdin, flush=True)
            return int(reader.stdout.readline())

        assert count() == 1
        write(home, 1)
        assert select(home, "select count(*) from runs") == [(2,)]
        assert count() == 1


def test_a_lost_or_damaged_database_is_rebuilt(home):
    write(home, 0)
    write(home, 1, "crash")
    before = select(home, "from regressions")
    assert len(before) == 1
    home.database.unlink()
    assert read(home, "from regressions") == before
    home.database.unlink()
    home.database.write_bytes(b"not a database" * 2000)
    home.database.with_suffix(".duckdb.wal").write_bytes(b"stray")
    assert read(home, "from regressions") == before
    assert home.database.stat().st_mode & 0o222 == 0


def test_a_run_is_published_as_it_grows_and_a_torn_line_waits(home):
    write(home, 0)
    path = home.journal(write(home, 1, "crash"))
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(b"crash")])
    assert select(home, "select run_id, state from runs order by all")[1] == ("night-0001", "running")
    assert read(home, "from regressions") == []
    path.write_bytes(whole)
    publish(home)
    assert select(home, "select status from accuracy order by run_id") == [("pass",), ("crash",)]
    assert read(home, "select run_id from regressions") == [("night-0001",)]


def test_a_damaged_journal_is_named_and_does_not_stop_the_others(home):
    write(home, 0)
    home.journal("bad").write_text("nonsense\n")
    write(home, 1)
    status, rows, message = command(home, "query", "select count(*) as runs from runs", "--format", "csv")
    assert (status, rows, "bad.jsonl is damaged" in message) == (0, "runs\n2\n", True)


def test_an_empty_home_says_how_to_start(home):
    with pytest.raises(UsageError, match="There are no results"):
        read(home, "from runs")


def test_the_order_and_portions_of_publishing_do_not_matter(home, tmp_path, monkeypatch):
    rng, whole = random.Random(1), Home(tmp_path / "whole")
    levels = {
        "step": lambda night: 1.2 if night >= 14 else 1,
        "twice": lambda night: 3 ** (night // 9),
        "blip": lambda night: 1.3 if 13 <= night < 18 else 1,
    }
    for night in range(24):
        rows = [("performance", case(m), steady(9, level(night) * rng.gauss(1, 0.01))) for m, level in levels.items()]
        write_run(whole, night, [*rows, ("accuracy", case("flips"), checked("crash" if night % 2 else "pass"))])
    publish(whole)

    monkeypatch.setattr(updates, "_CASES_AT_ONCE", 20)
    monkeypatch.setattr(publishing, "_JOURNAL_BYTES_AT_ONCE", 30_000)
    home.journals.mkdir(parents=True)
    first_ids = {}
    for nights in (range(13), [15, 16], [13, 14], [17], range(18, 24)):  # 13 and 14 arrive late
        for night in nights:
            shutil.copy(whole.journal(f"night-{night:04}"), home.journals)
        publish(home)
        first_ids = episode_ids(home) | first_ids
    assert_same_verdicts(home, whole, first_ids, ("regressions", "improvements", "suspicions", "flaky", "history"))


def test_finished_stages_of_a_run_in_progress_are_published_by_a_reader(home):
    write(home, 0)
    publish(home)
    with running.marked(home, "night-0001"):
        write(home, 1)
        assert read(home, "select count(*) from runs") == [(1,)]
        running.offer_to_readers(home, "night-0001")
        assert read(home, "select count(*) from runs") == [(2,)]


def test_old_runs_keep_their_speedups_and_give_up_their_samples(home):
    for night in range(102):
        write_run(home, night, [("performance", case("a"), steady(4, 2))])
    assert select(home, "select count(distinct run_id), min(run_id) from samples") == [(100, "night-0002")]
    assert read(home, "select count(*), min(speedup), min(pairs) from speedups") == [(102, 2, 9)]
