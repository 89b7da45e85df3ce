"""No damage to the journal takes anything out of the database, and no rebuild changes an id."""

import lzma
import shutil
from pathlib import Path

import duckdb
import pytest
from journals import case, checked, command, read, select, steady, write_run

from compilewatch.contract.home import Home
from compilewatch.store import schema
from compilewatch.store.database import reading
from compilewatch.store.publish import publish

RELEASES = Path(__file__).parents[1] / "compatibility"
VIEWS = ("runs", "results", "accuracy", "speedups", "samples", "history", "regressions", "acceptances")
SERIES = "select distinct series_id, track, model, mode, variant, metric, machine from history order by all"
DAMAGES = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": Path.unlink,
    "an older copy": lambda path: path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1])),
    "overwritten": lambda path: path.write_bytes(path.read_bytes().replace(b'"record"', b"\0" * 8)),
}


def everything(home, views=VIEWS):
    with reading(home) as database:
        return {view: sorted(map(repr, database.execute(f"from {view}").fetchall())) for view in views}


def write(home, night, status):
    return write_run(home, night, [("accuracy", case("a"), checked(status)), ("performance", case("b"), steady(4, 2))])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("original") / "home")
    write(home, 1, "pass")
    write(home, 5, "mismatch")
    assert command(home, "accept", "a", "--note", "known")[0] == 0
    return home


@pytest.fixture
def home(original, tmp_path):
    return Home(shutil.copytree(original.path, tmp_path / "home"))


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_journal_loses_nothing_and_the_user_is_told(original, home, damage):
    DAMAGES[damage](home.journal("night-0005"))
    DAMAGES[damage](home.notes)
    status, _, message = command(home, "query", "from runs")
    assert (status, "night-0005.jsonl is damaged" in message, "accepted.jsonl" in message) == (0, True, True)
    assert everything(home) == everything(original)


def test_what_was_rescued_outlasts_the_database_and_gives_way_to_a_backup(original, home):
    DAMAGES["cut"](home.journal("night-0005"))
    assert "start a new run" in command(home, "run", "--resume", "night-0005")[2]
    home.database.unlink()
    assert everything(home) == everything(original)
    shutil.copy2(original.journal("night-0005"), home.journals)
    assert everything(home) == everything(original)
    assert not home.rescued("night-0005").exists()


def test_what_is_added_to_a_damaged_run_is_published_too(home, tmp_path):
    for model in ("first", "second"):
        (path := tmp_path / "history.csv").write_text(f"date,model,metric,value\n2026-02-01,{model},speedup,2")
        assert command(home, "import", path)[0] == 0
        next(home.journals.glob("*import*.jsonl")).unlink()
    assert read(home, "select model from speedups where run_id like '%import%' order by all") == [
        ("first",),
        ("second",),
    ]


def test_an_older_copy_of_the_database_is_brought_up_to_date(home):
    older = home.database.read_bytes()
    write(home, 6, "pass")
    publish(home)
    home.database.unlink()
    home.database.write_bytes(older)
    assert read(home, "select state from regressions") == [("recovered",)]


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_an_upgrade_keeps_the_ids_and_all_that_the_journals_have_lost(release, tmp_path):
    whole, damaged = Home(tmp_path / "whole"), Home(tmp_path / "damaged")
    for home in (whole, damaged):
        shutil.copytree(RELEASES / release / "journal", home.journals)
        home.database.write_bytes(lzma.decompress((RELEASES / release / "results.duckdb.xz").read_bytes()))
    with duckdb.connect(whole.database, read_only=True) as database:
        series = database.execute(SERIES).fetchall()
    for path in list(damaged.journals.rglob("*.jsonl")):
        DAMAGES["cut"](path)
    # Release 0.1 did not store every column, so only these can be the same.
    views = ["history", "regressions", "comparisons", "confirmations", "results", "speedups", "bisections"]
    if release != "0.1":
        views = [path.stem for path in (schema.SQL / "views").glob("*.sql")]
    assert everything(damaged, views) == everything(whole, views)
    whole.database.unlink()
    assert set(series) <= set(read(whole, SERIES))


def test_ids_outlast_older_runs_retractions_and_rebuilds(home):
    ids = "select episode, finding, series_id, first_bad_run from regressions"
    [(*before, _)], series = read(home, ids), read(home, SERIES)
    write_run(home, 0, [("accuracy", case("0 sorts first"), checked())])
    earlier = write(home, 3, "mismatch")
    assert select(home, ids) == [(*before, earlier)]
    home.database.unlink()
    assert read(home, ids) == [(*before, earlier)]
    assert set(series) < set(read(home, SERIES))

    write(home, 4, "pass")  # the regression is now two
    assert len({episode for episode, *_ in select(home, ids)}) == 2
    assert command(home, "retract", earlier)[0] == 0
    assert read(home, ids) == [(*before, "night-0005")]


def test_series_with_the_same_hash_get_different_ids_and_keep_them(tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "SQL", shutil.copytree(schema.SQL, tmp_path / "sql"))
    (schema.SQL / "macros" / "hashed_series_id.sql").write_text(
        "create or replace macro hashed_series_id(key, attempt) as attempt * (md5_number_lower(key) % 100000)::integer;"
    )
    home = Home(tmp_path / "colliding")
    for night, model in ((2, "late"), (1, "early")):
        write_run(home, night, [("load", case(model), checked())])
        publish(home)
    before = read(home, SERIES)
    home.database.unlink()
    assert read(home, SERIES) == before
    assert len({row[0] for row in before}) == len(before) == 3
