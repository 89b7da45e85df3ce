"""Each folder here is from a release: a home that it wrote, and the list of its interface."""

import json
import lzma
import shutil
from pathlib import Path

import duckdb
import pytest
from interface import interface
from journals import case, command, read, select, steady, write_run

from compilewatch.contract.home import Home
from compilewatch.execution.run_journal import RunJournal
from compilewatch.store import schema

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.txt"))
# What was measured or said. Verdicts may be corrected.
KEPT = {
    "runs": "run_id, started_at, track, state, torch_version, runner, packages",
    "results": "run_id, stage, model, status, detail, seconds",
    "coverage": "run_id, model, graphs, pct_ops, graph_breaks",
    "graph_breaks": "run_id, model, reason, file, line",
    "accuracy": "run_id, model, status, kind, error",
    "speedups": "run_id, model, round(speedup, 6), round(compiled_ms, 6), cold_compile_s, compiled_peak_mb",
    "microbench": "run_id, model, status, round(ms, 6)",
    "exporters": "run_id, model, success",
    "regressions where note is not null": "episode, model, metric, note",
    "comparisons": "run_id, model, metric, rounds",
    "confirmations": "run_id, model, metric, verdict",
    "bisections": "run_id, last_good, first_bad",
}
KEPT_SINCE_0_2 = {
    "programs": "run_id, model, status, compiled_calls, checked_calls, graph_breaks, recompiles",
    "program_findings": "run_id, model, kind, call, file, line, detail",
    "diagnoses": "run_id, model, file, line, operator, culprit, workaround",
    "trajectories": "run_id, model, step, eager_value, compiled_value",
    "line_times": "run_id, model, file, line, round(compiled_ms, 6)",
    "slowdown_causes": "run_id, model, file, line, round(head_ms, 6)",
    "cache_checks": "run_id, model, scenario, hits, misses, status",
    "tunings": "run_id, model, candidate, status, chosen",
    "accuracy where reused_from is not null": "run_id, model, reused_from",
}
KEPT_SINCE_0_3 = {
    "divergences": "run_id, model, rank, step, file, line, tensor",
    "campaigns": "run_id, seed, programs, faults",
}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def home(release, tmp_path):
    home = Home(tmp_path / "home")
    shutil.copytree(release / "journal", home.journals)
    home.database.write_bytes(lzma.decompress((release / "results.duckdb.xz").read_bytes()))
    return home


def contents(home):
    return {path: path.read_bytes() for path in (home.database, *home.journals.rglob("*.jsonl"))}


def test_nothing_has_gone_from_the_interface(release):
    assert set((release / "interface.txt").read_text().splitlines()) - set(interface()) == set()


@pytest.mark.parametrize("with_database", [True, False], ids=["as it is", "from the journal"])
def test_the_home_opens_whole(release, home, with_database):
    kept = KEPT if release.name == "0.1" else KEPT | KEPT_SINCE_0_2
    kept = kept if release.name in ("0.1", "0.2") else kept | KEPT_SINCE_0_3
    queries = [f"select {columns} from {view} order by all" for view, columns in kept.items()]
    with duckdb.connect(home.database, read_only=True) as database:
        then = [database.execute(sql).fetchall() for sql in queries]
    if not with_database:
        home.database.unlink()
    assert all(then)
    assert [read(home, sql) for sql in queries] == then


def test_its_runs_are_reported_and_can_be_planned_again(home):
    for run_id, runner in read(home, "select run_id, runner from runs where coalesce(experiment, run_id) = run_id"):
        assert json.loads(command(home, "report", run_id, "--format", "json")[1])["run_id"] == run_id
        assert runner == "import" or RunJournal.of(home, run_id).environment


def test_a_new_run_is_held_against_its_history(home):
    timed = "from speedups inner join runs using (run_id) where track = 'default' and speedup > 0"
    run_id, model, variant = read(home, f"select run_id, model, variant {timed} order by started_at desc, model")[0]
    before = {path: data for path, data in contents(home).items() if path != home.database}
    new = write_run(home, 10_000, [("performance", case(model, variant=variant), None)], state="failed")
    assert select(home, f"select metric, last_good_run from regressions where run_id = '{new}'") == [
        ("performance_status", run_id)
    ]
    assert before.items() <= contents(home).items()


@pytest.fixture(params=["database", "journal"])
def newer(request, tmp_path, monkeypatch):
    write_run(home := Home(tmp_path / "home"), 0, [("performance", case("a"), steady(4, 2))])
    with monkeypatch.context() as patched:
        if request.param == "database":
            patched.setattr(schema, "SQL", shutil.copytree(schema.SQL, tmp_path / "sql"))
            (schema.SQL / "migrations" / "900_more.sql").write_text("create table raw.more (thing integer);")
        select(home, "from runs")
    if request.param == "journal":
        home.journal("later").write_text('{"record": "started", "format": 99}\n')
    return home


def test_what_a_newer_release_wrote_is_refused_and_left_alone(newer, tmp_path):
    (history := tmp_path / "history.csv").write_text("date,model,metric,value\n2026-01-01,a,speedup,1")
    before = contents(newer)
    for words in (
        ["run"],
        ["run", "--resume", "night-0000"],
        ["compare", "--base", ".", "--head", "."],
        ["confirm"],
        ["import", history],
        ["accept", "a", "--note", "known"],
        ["nightly"],
        ["serve"],
        ["prune"],
    ):
        status, _, message = command(newer, *words)
        assert (status, "newer compilewatch" in message) == (2, True), words
    assert contents(newer) == before
