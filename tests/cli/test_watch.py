"""`compilewatch watch`, as a user's shell sees it."""

import json
import re
import shlex
import signal
import subprocess
import sys

import pytest
from measuring import COMMAND, Stored, compilewatch
from services import Started, until

from compilewatch.planning.programs import default_name

BREAKS = """
import sys, torch
def scale(x):
    y = x * 2
    if "--print" in sys.argv:
        print("scaling")
    return y + 1
print(torch.compile(scale, backend="eager")(torch.ones(2)))
"""
WAITS = """
import pathlib, time, torch
torch.compile(lambda x: x + 1, backend="eager")(torch.ones(2))
pathlib.Path("waiting").touch()
time.sleep(600)
"""


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("python -u scripts/train.py --config a.py", "train"),
        ("torchrun --nproc-per-node 2 train.py", "train"),
        ("python -m project.serve", "project.serve"),
        ("bash go.sh", "go"),
        ("pytest tests", "pytest"),
        ("python -c pass", "python"),
    ],
)
def test_default_names(command, name):
    assert default_name(command.split()) == name


def test_the_streams_arguments_and_exit_status_are_the_programs(tmp_path):
    command = [COMMAND, "watch", "--fail-on", "failure", "sh", "-c", 'cat; echo "$0"; echo err >&2; exit 5', "--name"]
    done = subprocess.run(command, cwd=tmp_path, input=b"in \xff\n", capture_output=True)
    assert (done.returncode, done.stdout) == (5, b"in \xff\n--name\n")
    assert done.stderr.startswith(b"err\n") and b"sh: eager_error" in done.stderr


def test_the_report_takes_a_format_and_is_written_as_html_too(tmp_path):
    done = compilewatch("watch", "--format", "json", "--output", "out.json", "--", "echo", "own", cwd=tmp_path)
    assert done.stdout == "own\n"
    assert json.loads((tmp_path / "out.json").read_text())["verdict"].startswith("echo: inconclusive: ")
    [page] = tmp_path.glob(".compilewatch/artifacts/*/report.html")
    assert "echo: inconclusive" in page.read_text()


def test_a_command_that_does_not_exist_stores_nothing(tmp_path):
    done = compilewatch("watch", "--", "pyhton", "train.py", cwd=tmp_path)
    assert (done.returncode, "There is no program 'pyhton'" in done.stderr) == (2, True)
    assert not (tmp_path / ".compilewatch" / "journal").exists()


def test_a_signal_reaches_the_program_once(tmp_path):
    script = "trap 'echo got it; exit 3' TERM; touch ready; while :; do sleep 0.1; done"
    with Started(tmp_path, "watch", "--", "sh", "-c", script) as watch:
        watch.until((tmp_path / "ready").exists)
        assert watch.stop(signal.SIGTERM) == 3
    assert watch.said.count("got it\n") == 1 and "it was stopped with SIGTERM" in watch.said


@pytest.mark.slow
def test_if_watch_itself_is_killed_the_next_command_stores_what_was_seen(tmp_path):
    (tmp_path / "waits.py").write_text(WAITS)
    with Started(tmp_path, "watch", "--", sys.executable, "waits.py") as watch:
        watch.until((tmp_path / "waiting").exists)
        [program] = watch.descendants()
        watch.stop(signal.SIGKILL)
    until(lambda: not program.is_running() or program.status() == "zombie", 10)
    sql = "select state, status, checked_calls from programs join runs using (run_id)"
    found = json.loads(compilewatch("query", sql, "--format", "json", cwd=tmp_path).stdout)
    assert found == [{"state": "interrupted", "status": "inconclusive", "checked_calls": 1}]


@pytest.mark.slow
def test_a_new_graph_break_is_a_regression_in_every_report(tmp_path):
    (tmp_path / "scale.py").write_text(BREAKS)
    watch = ["watch", "--fail-on", "regression", "--", sys.executable, "scale.py"]
    assert compilewatch(*watch, cwd=tmp_path).returncode == 0
    (tmp_path / "scale.py").write_text(BREAKS + "# edited")
    done = compilewatch(*watch, "--print", cwd=tmp_path)
    assert (done.returncode, re.findall(r"differs +(.*?) \(", done.stderr)) == (1, ["model source"])
    found = Stored(tmp_path).rows("select model, metric, baseline, value from regressions")
    assert found == [{"model": "scale", "metric": "program_graph_breaks", "baseline": 0, "value": 1}]

    report = json.loads(compilewatch("report", "--format", "json", cwd=tmp_path).stdout)
    assert [site["line"] for site in report["new_graph_breaks"]] == [6]
    assert [(row["kind"], row["line"]) for row in report["program_findings"]] == [("graph_break", 6)]
    words = ["cd", str(tmp_path), "&&", "compilewatch", "watch", "--name", "scale", "--track", "repro", "--"]
    assert shlex.split(report["regressions"][0]["command"]) == [*words, sys.executable, "scale.py", "--print"]
    for name in ("text", "markdown", "html"):
        assert "Move the call out of the compiled code" in compilewatch("report", "--format", name, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("config", "flags", "track"),
    [
        ("", [], "default"),
        ("programs.true.command = 'true --all'", [], "default-watch"),
        ("programs.true.command = 'true --all'", ["--track", "default"], "default"),
        ("track = 'gpu'", ["--no-check"], "gpu-no-check"),
        ("watch.check = false", ["--no-check"], "default"),
    ],
)
def test_a_watch_that_is_set_up_differently_stays_out_of_the_usual_series(tmp_path, config, flags, track):
    (tmp_path / "compilewatch.toml").write_text(config)
    assert compilewatch("watch", *flags, "--", "true", cwd=tmp_path).returncode == 0
    assert Stored(tmp_path).rows("select track from runs") == [{"track": track}]


@pytest.mark.slow
def test_a_program_that_was_not_to_be_checked_has_neither_passed_nor_failed(tmp_path):
    (tmp_path / "scale.py").write_text(BREAKS)
    report = compilewatch("watch", "--no-check", "--", sys.executable, "scale.py", cwd=tmp_path).stderr
    assert "scale: inconclusive" in report and "1 program not checked" in report
    assert "did not pass" not in report.lower()


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("how", ["watch", "run"])
def test_a_wrong_result_before_an_interrupt_is_stored(tmp_path, how):
    (tmp_path / "waits.py").write_text(WAITS.replace('"eager"', "lambda *_: lambda x: [x]"))
    (tmp_path / "compilewatch.toml").write_text(
        'device = "cpu"\nrunner = "local"\nprograms.p.command = "python waits.py"'
    )
    with Started(tmp_path, *(["watch", "--", sys.executable, "waits.py"] if how == "watch" else ["run"])) as started:
        started.until((tmp_path / "waiting").exists)
        started.stop(signal.SIGTERM)
    found = Stored(tmp_path).rows("select state, status from programs join runs using (run_id)")
    assert found == [{"state": "interrupted", "status": "mismatch"}]
