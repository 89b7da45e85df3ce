"""Statuses and counts are raised on the run in which they change."""

import pytest
from journals import blocked, case, checked, command, covered, loaded, read, select, write_run

from compilewatch.contract.config import Config
from compilewatch.contract.home import Home
from compilewatch.contract.measurements import Outcome
from compilewatch.store.publish import publish

FAILURES = ("mismatch", "inconclusive", "error", "eager_error", "crash", "timeout", "oom", "skipped")
NIGHTS = 12


def rows(night):
    bad = night > 0
    for status in FAILURES:
        yield "accuracy", case(status), checked(status if bad else "pass", detail="why" if bad else None)
    yield "coverage", case("breaks"), covered(breaks=[0, 1, 1, 3, 1][night] if night < 5 else 0)
    yield "coverage", case("recompiles"), covered(recompiles=int(bad))
    yield "coverage", case("captured"), covered(captured_ops=10 - bad)
    yield "coverage", case("better"), covered(breaks=2 - bad)
    yield "exporters", case("If/export-strict/static"), Outcome(status="error" if bad else "pass")
    yield "accuracy", case("always wrong"), checked("mismatch")
    yield "accuracy", case("worse still"), checked("mismatch" if bad else "inconclusive")
    yield "accuracy", case("fails, then wrong"), checked({0: "pass", 1: "error", 5: "crash"}.get(night, "mismatch"))
    yield "accuracy", case("flips"), checked("crash" if night % 2 else "pass")
    yield "accuracy", case("races"), checked("mismatch" if night % 2 else "pass")
    yield "accuracy", case("sticks"), checked("crash" if night % 2 or night > 6 else "pass")
    yield "coverage", case("flips, then soars"), covered(breaks=9 if night >= 9 else night % 2)
    yield "accuracy", case("mended"), checked("pass" if bad else "mismatch")
    yield "coverage", case("mended"), covered(breaks=int(bad))
    yield "load", case("edited"), loaded(source=f"v{bad}")
    yield "accuracy", case("edited"), checked("error" if bad else "pass", code=f"v{bad}")
    yield "load", case("vanished"), None if bad else loaded()
    yield "accuracy", case("vanished"), None if bad else checked()
    unloadable = case("unloadable")
    yield "load", unloadable, Outcome(status="eager_error") if bad else loaded()
    yield "accuracy", unloadable, blocked("accuracy", unloadable, "load") if bad else checked()
    if night in (0, 5):
        yield "accuracy", case("seldom selected"), checked("crash" if bad else "pass")


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    for night in range(NIGHTS):
        packages = {"numpy": "2.1", "new": "1", "same": "1"} if night else {"numpy": "2.0", "same": "1"}
        torch = {"torch_version": "2.14.0" if night else "2.13.0", "torch_git": "bbb" if night else "aaa"}
        write_run(home, night, list(rows(night)), packages=packages, **torch)
    publish(home)
    return home


def raised(home, model, columns="metric, baseline, value", view="regressions"):
    return read(home, f"select right(run_id, 4)::int, {columns} from {view} where model = ? order by all", model)


@pytest.mark.parametrize("status", FAILURES)
def test_a_pass_that_becomes_anything_else_is_raised_once(nights, status):
    columns = "metric, status, detail, last_good_run, first_bad_run, state"
    assert raised(nights, status, columns) == [
        (1, "accuracy_status", status, "why", "night-0000", "night-0001", "open")
    ]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("recompiles", [(1, "recompiles", 0, 1)]),
        ("captured", [(1, "pct_ops", 1, 0.9)]),
        ("If/export-strict/static", [(1, "exporters_status", 1, 0)]),
        ("worse still", [(1, "accuracy_status", 0.5, 0)]),
        ("unloadable", [(1, "load_status", 1, 0)]),
        ("vanished", [(1, "load_status", 1, 0)]),
        ("seldom selected", [(5, "accuracy_status", 1, 0)]),
        ("always wrong", []),
        ("better", []),
    ],
)
def test_what_is_raised(nights, model, expected):
    assert raised(nights, model) == expected


def test_each_step_is_an_episode_that_recovers_at_its_own_baseline(nights):
    assert raised(nights, "breaks", "change, state, recovered_run") == [
        (1, 1, "recovered", "night-0005"),
        (3, 2, "recovered", "night-0004"),
    ]
    assert raised(nights, "breaks", "recovery", "improvements") == [(4, True), (5, True)]


def test_a_failure_that_becomes_a_wrong_result_is_a_new_regression(nights):
    assert raised(nights, "fails, then wrong", "status, severity, state") == [
        (1, "error", 3, "open"),
        (2, "mismatch", 4, "recovered"),
        (6, "mismatch", 4, "open"),
    ]
    assert raised(nights, "fails, then wrong", view="improvements") == []


def test_a_wrong_result_fails_the_gate_although_the_error_before_it_was_accepted(home):
    for night, status in enumerate(["pass", "error"]):
        write_run(home, night, [("accuracy", case("a"), checked(status))])
    assert command(home, "accept", "a", "--note", "known")[0] == 0
    write_run(home, 2, [("accuracy", case("a"), checked("mismatch"))])
    status, report, _ = command(home, "report", "--fail-on", "regression")
    assert status == 1 and "failing -> mismatch" in report
    assert "  before  " in report and "last good" not in report


def test_an_improvement(nights):
    assert raised(nights, "better", "change, state, recovery, last_old_run", "improvements") == [
        (1, -1, "held", False, "night-0000")
    ]


def test_a_case_that_flips_is_raised_twice_and_then_flaky(nights):
    assert raised(nights, "flips", "rule") == [(1, "exact"), (3, "exact")]
    assert [night for night, _ in raised(nights, "flips", "metric", "flaky")] == [5, 7, 9, 11]


def test_a_wrong_result_is_raised_however_often_it_comes_and_goes(nights):
    assert [night for night, _ in raised(nights, "races", "rule")] == [1, 3, 5, 7, 9, 11]


def test_a_flaky_case_is_raised_when_it_stays_bad_or_gets_worse_than_ever(nights):
    assert raised(nights, "sticks", "rule, first_bad_run, state")[2:] == [(10, "stuck", "night-0007", "open")]
    assert raised(nights, "flips, then soars")[2:] == [(9, "graph_breaks", 0, 9)]


def test_a_break_that_came_with_an_accuracy_fix_says_so(nights):
    assert read(nights, "select model, metric from regressions where with_accuracy_fix") == [("mended", "graph_breaks")]


def test_an_episode_says_what_differed(nights):
    columns = "good_torch, bad_torch, good_git, bad_git, changed_packages, source_changed, code_changed"
    assert raised(nights, "edited", columns) == [
        (1, "2.13.0", "2.14.0", "aaa", "bbb", ["new none -> 1", "numpy 2.0 -> 2.1"], True, True)
    ]
    assert raised(nights, "crash", "source_changed, code_changed") == [(1, None, False)]


def test_tracks_do_not_mix(home):
    write_run(home, 0, [("accuracy", case("a"), checked())])
    write_run(home, 1, [("accuracy", case("a"), checked("crash"))], Config(track="trial"))
    write_run(home, 2, [("accuracy", case("a"), checked())])
    assert select(home, "from regressions") == read(home, "from improvements") == []


def test_an_environment_that_fails_is_one_regression(home):
    write_run(home, 0, [("load", case(name), loaded()) for name in "abc"])
    path = home.journal(write_run(home, 1, [("load", case(name), None) for name in "abc"], state="failed"))
    path.write_text("".join(line for line in path.read_text().splitlines(True) if '"record":"result"' not in line))
    assert select(home, "select model, metric, status from regressions") == [(None, "environment_status", "missing")]
