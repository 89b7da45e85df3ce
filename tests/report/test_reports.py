import json
import shlex
from xml.etree import ElementTree

import pytest
from journals import case, checked, command, covered, loaded, read, steady, timed, write_run

from compilewatch.contract.config import TimingSettings
from compilewatch.contract.home import Home
from compilewatch.contract.measurements import Samples
from compilewatch.contract.pooling import pool_processes
from compilewatch.report.formats import render_report
from compilewatch.store.publish import publish

AWKWARD = "it's <b>|$(x)*\x1b[31m"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    for night in range(4):
        bad, slow = night in (1, 2), case("slow", mode="training")
        rows = [
            ("load", slow, loaded()),
            ("coverage", slow, covered(breaks=int(bad))),
            ("accuracy", slow, checked("pass" if night else "mismatch", code=f"v{bad}")),
            ("performance", slow, steady(20, 30 if bad else 10)),
            ("accuracy", case(AWKWARD), checked("mismatch", detail="]]> & \x00") if bad else checked()),
            ("performance", case("doubtful"), steady(20, 12 if night == 1 else 10)),
        ]
        write_run(home, night, rows, torch_version="2.14.0" if night else "2.13.0")
    publish(home)
    return home


def test_new_regressions_come_first_and_one_cause_is_one_finding(home):
    text = render_report(home, "night-0001", "text")
    [(finding,)] = read(home, "select distinct finding from regressions where model = 'slow'")
    assert text.splitlines()[2] == "2 new regressions; 1 suspect; 1 case did not pass."
    assert "1 case, with a first value of some metrics" in text
    assert text.splitlines()[4] == "New regressions"
    assert text.index("accuracy pass -> mismatch") < text.index("slow training")
    assert (
        f"""
slow training: graph_breaks 0 -> 1
  also       compiled_ms 10 -> 30 (3x)
             speedup 2 -> 0.6667 (-66.7%)
  new break  m.py:7: item
  came with  an accuracy fix: the result was wrong before, and passes now
  last good  night-0000, torch 2.13.0
  first bad  night-0001, torch 2.14.0
  differs    torch, generated code (the same: model source, packages)
  to bisect  compilewatch bisect --regression {finding}
  id         {finding}
  run        compilewatch run --model slow.py --mode training --stage coverage --stage performance \
--torch 2.14.0 --device cpu --runner local --track repro

Suspects
"""
        in text
    )
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("night", "verdict", "section"),
    [
        (0, "1 case did not pass.", "Totals"),
        (2, "No new regressions; 2 still open; 1 case did not pass.", "Still open"),
        (3, "No new regressions.", "Recovered"),
    ],
)
def test_other_nights(home, night, verdict, section):
    assert render_report(home, f"night-{night:04}", "text").splitlines()[2:5] == [verdict, "", section]


def test_names_stay_text_in_markdown(home):
    text = render_report(home, "night-0001", "markdown")
    assert r"### it's \<b\>\|\$(x)\*\\x1b\[31m: accuracy pass -\> mismatch" in text
    assert "```sh\ncompilewatch run --model slow.py" in text


def test_json_has_the_rows_and_commands_that_a_shell_reads_back(home):
    report = json.loads(render_report(home, "night-0001", "json"))
    first = report["regressions"][0]
    assert (first["model"], first["metric"], len(report["regressions"])) == (AWKWARD, "accuracy_status", 4)
    assert shlex.split(first["command"])[:4] == ["compilewatch", "run", "--model", f"{AWKWARD}.py"]
    assert [row["compiled_ms"] for row in report["speedups"]] == [12, 30]


def test_junit_is_well_formed_and_counts_its_tests(home):
    root = ElementTree.fromstring(render_report(home, "night-0001", "junit"))
    counts = [(suite.get("name"), suite.get("tests"), suite.get("failures")) for suite in root]
    assert counts[:2] == [("regressions", "2", "2"), ("accuracy", "2", "1")]
    assert (root.get("tests"), root.get("failures")) == ("9", "3")
    assert root[1].find("*/failure").text == r"]]> & \x00"
    assert "compilewatch run --model slow.py" in root[0][1][0].text


@pytest.mark.parametrize(
    ("gate", "statuses"), [("regression", [0, 1, 0, 0]), ("open", [0, 1, 0, 0]), ("failure", [1, 1, 1, 0])]
)
def test_gates(home, gate, statuses):
    assert [command(home, "report", f"night-{night:04}", "--fail-on", gate)[0] for night in range(4)] == statuses


def test_a_report_goes_to_a_file_but_not_over_the_results(home, tmp_path):
    assert command(home, "report", "--format", "json", "--output", tmp_path / "new" / "r.json") == (0, "", "")
    assert json.loads((tmp_path / "new" / "r.json").read_text())["run_id"] == "night-0003"
    assert command(home, "report", "--output", home.journal("night-0000"))[0] == 2
    status, _, message = command(home, "report", "yesterday")
    assert status == 2 and "There is no run 'yesterday'" in message


def test_a_run_without_results_is_not_a_quiet_night_and_every_regression_has_its_command(tmp_path):
    home = Home(tmp_path)
    for night, outcome in enumerate([loaded(), None]):
        write_run(home, night, [("load", case(f"m{number:02}"), outcome) for number in range(25)])
    text = render_report(home, None, "text")
    assert "25 new regressions; 25 cases did not pass." in text
    assert (text.count("load pass -> no result"), text.count("compilewatch run --model m")) == (25, 25)
    assert "Planned, and without a result: m00, " in text and "m09, and 15 more." in text


def test_a_regression_of_capture_gives_its_line_and_reason_in_every_format(tmp_path):
    home = Home(tmp_path)
    for night in range(2):
        write_run(home, night, [("coverage", case("a"), covered(breaks=night, recompiles=night))])
    for output_format in ("text", "markdown", "junit"):
        text = render_report(home, None, output_format)
        assert "m.py:7: item" in text and "m.py:7: size" in text
    report = json.loads(render_report(home, None, "json"))
    sites = [(row["line"], row["reason"]) for row in report["new_graph_breaks"] + report["new_recompiles"]]
    assert sites == [(7, "item"), (7, "size")]


def test_still_open_shows_the_latest_value(tmp_path):
    home = Home(tmp_path)
    for night, (ms, status) in enumerate([(10, "pass"), (30, "mismatch"), (25, "crash"), (27, "crash")]):
        rows = [("performance", case("slow"), steady(2 * ms, ms)), ("accuracy", case("bad"), checked(status))]
        write_run(home, night, rows + [("coverage", case("dropped"), covered(breaks=night))] * (night < 2))
    text = render_report(home, "night-0002", "text")
    assert "compiled_ms 10 -> 25 (2.5x)" in text and "accuracy pass -> crash" in text
    assert "graph_breaks 0 -> 1, last measured in night-0001" in text
    assert "Compiled time (ms) 10 → 27 (2.7x)" in render_report(home, "night-0003", "html")
    rows = json.loads(render_report(home, "night-0003", "json"))["still_open"]
    assert [(row["value"], row["latest_value"]) for row in rows if row["metric"] == "compiled_ms"] == [(30, 27)]


def test_a_busy_machine_is_told_of_once_and_a_speedup_that_is_not_the_ratio_is_explained(tmp_path):
    home = Home(tmp_path)
    drifting = [
        Samples(eager_ms=[eager] * 3, compiled_ms=[ours] * 3, disturbed="busy")
        for eager, ours in [(20, 10), (30, 20), (40, 60)]
    ]
    outcome = pool_processes([timed(each) for each in drifting], TimingSettings())
    write_run(home, 0, [("performance", case(name), outcome) for name in "ab"])
    text = command(home, "report")[1]
    assert [line for line in text.splitlines() if line.startswith("Warning")] == [
        "Warning: the machine was not quiet while timing 2 cases. See the `samples` view."
    ]
    assert "the more reliable figure" in text
