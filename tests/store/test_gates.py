"""A gate, the report's first line and JUnit agree, and none passes a run that proved nothing."""

import os
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from journals import case, checked, command, read, select, write_run

from compilewatch.contract.config import Config
from compilewatch.contract.measurements import Outcome, Program
from compilewatch.store.gates import should_fail

GATES = ("regression", "open", "failure")


def watched(status, was_interrupted=False, breaks=0):
    times = dict.fromkeys(["seconds", "compile_s", "checking_s", "cold_compile_s", "run_s"], 1)
    lists = {name: [] for name in ("functions", "findings", "recompiles", "skipped_frames")}
    counts = {"compiled_calls": 5, "checked_calls": 0, "eager_fallbacks": 0, "exit_code": 0}
    sites = [{"reason": "item", "file": "p.py", "line": 1}] * breaks
    ending = {"is_complete": True, "was_interrupted": was_interrupted}
    return Outcome(status=status, program=Program(command="p", breaks=sites, **times, **lists, **counts, **ending))


def failed_gates(home, run_id):
    return [gate for gate in GATES if should_fail(home, run_id, gate)]


def test_only_a_pass_or_the_users_choice_passes_a_gate(home):
    passing, skipped = ("accuracy", case("a"), checked()), Outcome(status="skipped")
    unchecked = [("watch", case("p"), watched("inconclusive"))]
    runs = [
        ([passing, ("accuracy", case("b"), checked("inconclusive"))], {}, ["failure"]),
        ([passing, ("accuracy", case("b"), skipped)], {}, ["failure"]),
        ([passing, ("accuracy", case("b", skip="too large"), skipped)], {}, []),
        (unchecked, {}, list(GATES)),
        (unchecked, {"watch": {"check": False}}, []),
    ]
    for night, (outcomes, settings, _) in enumerate(runs):
        write_run(home, night, outcomes, Config(track=f"track{night}", **settings))
    for (run_id,), (_, _, expected) in zip(select(home, "select run_id from runs order by all"), runs, strict=True):
        assert failed_gates(home, run_id) == expected, run_id
        junit = ElementTree.fromstring(command(home, "report", run_id, "--format", "junit")[1])
        report = command(home, "report", run_id)[1]
        program_failed = report.startswith("p: inconclusive") and "checking was turned off" not in report
        says_failed = "1 case did not pass" in report or program_failed
        assert (says_failed, junit.get("errors") != "0") == (bool(expected), bool(expected)), run_id


def test_an_interrupted_program_opens_and_closes_nothing_but_its_wrong_result_counts(home):
    program = case("p")
    outcomes = [watched("pass"), watched("inconclusive", True, breaks=1), watched("mismatch", True)]
    runs = [write_run(home, night, [("watch", program, each)]) for night, each in enumerate(outcomes)]
    runs.append(write_run(home, 3, [("watch", program, watched("inconclusive", True))]))
    assert select(home, "select run_id, last_good_run, state from regressions") == [(runs[2], runs[0], "open")]
    assert read(home, "from improvements") == []
    assert failed_gates(home, runs[1]) == list(GATES)


def test_a_case_that_died_with_its_run_is_no_regression(home):
    write_run(home, 0, [("accuracy", case(name), checked()) for name in "ab"])
    outcomes = [("accuracy", case("a"), checked("crash")), ("accuracy", case("b"), checked("mismatch"))]
    write_run(home, 1, outcomes, state="interrupted")
    assert select(home, "select model from regressions") == [("b",)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_program_that_handles_the_signal_and_exits_well_was_still_interrupted(home, number):
    script = "trap 'exit 0' INT TERM; echo ready; while true; do sleep 0.05; done"
    words = [sys.executable, "-m", "compilewatch", "watch", "--home", home.path, "--fail-on", "regression"]
    with subprocess.Popen(
        [*words, "--", "sh", "-c", script],
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a job in the background ignores it
    ) as watch:
        watch.stdout.readline()
        os.kill(watch.pid, number)
        assert watch.wait(60) == 1
    assert read(home, "select state from runs") == [("interrupted",)]
    assert read(home, "from history") == []
