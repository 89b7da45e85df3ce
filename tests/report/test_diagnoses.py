"""Diagnoses in the views, the reports and the notifications, from one made-up history."""

import json
from datetime import UTC, datetime

import pytest
from journals import case, checked, command, covered, diagnosed, failed_and_diagnosed, read, rechecked, write_run
from pages import opened, view
from playwright.sync_api import expect
from services import webhook

from compilewatch.contract.config import Config
from compilewatch.contract.experiments import BisectResult, ExperimentRole
from compilewatch.contract.home import Home
from compilewatch.contract.measurements import DynamoEvent, Outcome
from compilewatch.experiments import diagnosis_plans
from compilewatch.report.bug_report import write_bug_reports
from compilewatch.report.formats import render_report
from compilewatch.report.progress import Progress
from compilewatch.service import notifications, outbox
from compilewatch.store import journal
from compilewatch.store.publish import publish
from compilewatch.watching.cures import Cure

ALIKE = [case(f"net{number:02}") for number in range(20)]
OWN, FLAKY, LOST, RIGHT = map(case, ["private_net", "unsteady", "lost", "right"])
GOOD, BAD, FIXED, BISECTION = (f"night-000{night}" for night in range(4))
OUTPUT = """File "/my project/private_net.py", line 3
File "/opt/env/lib/python3.11/site-packages/torch/_inductor/graph.py", line 9
g++ /tmp/torchinductor_alice/a.cpp failed
expected 1/2, actual nan"""
OWN_FAULT = {
    "operator": "aten.sum",
    "culprit": "pass <b>",
    "direction": "backward",
    "module": "blocks.3",
    "file": "/lib/layers.py",
    "caller_file": "/project/private_net.py",
    "caller_line": 40,
    "needs_values": True,
    "lines": [{"file": "/lib/layers.py", "line": 12}, {"file": "/lib/layers.py", "line": 9, "source": "x = x * 2"}],
    "workaround": "# In /lib/layers.py:\ny = eagerly(secret)('</code>```')",
    "workaround_kind": "line",
    "speedup": 1.5,
    "speedup_kept": 0.9,
    "minimal_output": OUTPUT,
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("diagnoses"))
    passing = [("accuracy", each, checked()) for each in (*ALIKE, OWN, FLAKY, LOST, RIGHT)]
    write_run(home, 0, [*passing, ("coverage", RIGHT, covered())], torch_version="2.12.0")
    sites = {
        "recompiles": [DynamoEvent(reason="tensor 'x' size mismatch", file="m.py", line=1, cure=Cure.NOT_STATIC.value)]
    }
    coverage = covered().coverage.model_copy(
        update={
            "breaks": [DynamoEvent(reason="Data-dependent branching", file="m.py", line=7, cure=Cure.BRANCH.value)],
            **sites,
        }
    )
    nothing = dict.fromkeys(["file", "line", "operator", "culprit", "minimal", "workaround", "direction"])
    outcomes = [
        *(row for each in ALIKE for row in failed_and_diagnosed(each)),
        *failed_and_diagnosed(OWN, **OWN_FAULT),
        ("accuracy", FLAKY, checked("mismatch")),
        ("diagnose", FLAKY, diagnosed("inconclusive", is_flaky=True, not_reached=["culprit"], **nothing)),
        ("accuracy", LOST, checked("error")),
        ("diagnose", LOST, Outcome(status="crash", detail="killed")),
        ("coverage", RIGHT, Outcome(status="pass", coverage=coverage)),
    ]
    write_run(home, 1, outcomes)
    checks = [("diagnose", each, rechecked(BAD, is_needed=each is OWN)) for each in (*ALIKE, OWN)]
    write_run(home, 2, [*passing[:21], *checks], torch_version="2.16.0")
    write_run(home, 3, [("accuracy", OWN, checked())], role=ExperimentRole(kind="bisect", label="2.12.0"))
    ends = {"good": "2.12", "bad": "2.13", "last_good": "2.12", "first_bad": "2.13"}
    answer = BisectResult(case_id=OWN.id, metric="accuracy_status", last_good_run=GOOD, first_bad_run=BAD, **ends)
    journal.append(home.journal(BISECTION), answer)
    publish(home)
    return home


def section(text, title):
    return text.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def test_the_view_has_a_row_for_each_failed_case_and_adds_no_history(home):
    faults = "select count(*), min(first_bad) from diagnoses group by fault order by all"
    assert read(home, faults) == [(1, "2.13"), (2, None), (20, None)]
    assert read(home, "select metric from history where metric like 'diagnose%'") == []


def test_one_fault_is_one_entry_and_one_finding(home):
    text = render_report(home, BAD, "markdown")
    assert "5 new regressions; 23 cases did not pass" in text
    assert section(text, "New regressions").count("### ") == 5
    assert "diagnose" not in section(text, "Did not pass")
    found = section(text, "Diagnoses")
    assert found.count("### ") == 4
    for words in (
        *("net00 and 19 other cases: mismatch in aten.erf", "/lib/layers.py:12", "/project/private_net.py:40"),
        *("/lib/layers.py:9: x = x", "backward pass", "first bad: 2.13", "holds values", "````python"),
        "its speedup over eager is then 1.50x; without them it was 1.67x",
        *("unsteady: flaky mismatch", "not reached: the culprit", "ended with crash: killed"),
    ):
        assert words in found


def test_json_and_junit_still_list_every_case(home):
    document = json.loads(render_report(home, BAD, "json"))
    assert len({row["model"] for row in document["regressions"]}) == 24
    assert len(document["diagnoses"]) == 23
    assert all(document[key][0]["cure"] for key in ("graph_breaks", "recompiles", "new_graph_breaks", "new_recompiles"))
    assert render_report(home, BAD, "junit").count('classname="regressions"') == 24


def test_graph_breaks_and_recompiles_come_with_their_cures(home):
    text = render_report(home, BAD, "markdown")
    for title in ("New regressions", "Graph breaks and recompiles"):
        assert all(words in section(text, title) for words in ("m.py:7", "torch.where", "dynamic=False"))


def test_the_report_says_which_workaround_can_go(home):
    text = render_report(home, FIXED, "text")
    assert "20 cases: the workaround can be removed on torch 2.16.0" in text
    assert "\nuse_eager('erf')\n" in text
    assert "eagerly(secret)" not in text


def test_a_bug_report_has_nothing_of_the_users(home):
    home.artifacts(BAD).mkdir(parents=True, exist_ok=True)
    write_bug_reports(home, BISECTION)
    [own] = [path.read_text() for path in home.artifacts(BAD).glob("*.md")]
    assert own.startswith("# torch.compile gives a wrong result for aten.sum in the backward pass on cpu\n")
    for words in ("assert False", "first bad release is 2.13.0", '"torch/_inductor/graph.py"', "1/2, actual", "Xeon"):
        assert words in own
    write_bug_reports(home, BAD)
    other = (home.artifacts(BAD) / f"{ALIKE[0].id}-bug-report.md").read_text()
    assert "use_eager('erf')" in other
    assert not [word for word in ("net", "secret", "project", "layers", "alice", "blocks") if word in own + other]


def test_a_fault_is_notified_once_and_so_is_its_end(tmp_path):
    home, since = Home(tmp_path), datetime(2025, 1, 1, tzinfo=UTC)
    passing = [("accuracy", each, checked()) for each in ALIKE]
    write_run(home, 0, passing)
    write_run(home, 1, [row for each in ALIKE for row in failed_and_diagnosed(each)])
    with webhook() as (url, taken):
        config = Config(notify={"webhook": url})
        for night in (1, 2):
            if night == 2:
                write_run(home, 2, [*passing, *(("diagnose", each, rechecked(BAD, False)) for each in ALIKE)])
            publish(home)
            for notify in 2 * [notifications.notify_regressions, notifications.notify_unneeded_workarounds]:
                notify(home, config, since)
            outbox.deliver(home, config.notify, print)
    raised, gone = taken
    assert raised["subject"].endswith("and 19 other cases with the same fault")
    assert all(words in raised["body"] for words in ("/project/net.py:12", "use_eager('erf')"))
    assert (len(raised["details"]["episodes"]), gone["event"]) == (20, "workaround")
    assert "use_eager('erf')" in gone["body"]


def test_the_page_leads_from_a_regression_to_the_lines_to_paste(home, browser, tmp_path):
    (file := tmp_path / "report.html").write_text(render_report(home, BAD, "html"))
    with opened(browser, file.as_uri()) as page:
        expect(view(page).locator(".finding")).to_have_count(5)
        view(page).locator(".finding", has_text="private_net").get_by_role("link", name="See the diagnosis").click()
        lines = view(page).locator(".lines code", has_text="eagerly")
        expect(lines).to_be_in_viewport()
        assert lines.text_content() == OWN_FAULT["workaround"]


def test_a_runs_failures_are_planned_again_in_its_environment(home):
    run = diagnosis_plans.earlier_run(home, BAD)
    [plan] = diagnosis_plans.plans_of_failures(run, Config(track="diagnose", diagnose={"budget": 5}), Progress())
    assert (len(plan.cases), list(plan.stages)) == (23, ["environment", "accuracy", "diagnose"])
    assert (plan.config.track, plan.config.runner, plan.config.diagnose.budget) == ("diagnose", "local", 5)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([GOOD], 0, f"The run {GOOD} has nothing to diagnose"),
        ([], 0, "has nothing to diagnose"),
        (["20260101-000000-abcd"], 2, "There is no run"),
        (["latest", "--model", "resnet.py"], 2, "with its own models and environment"),
        ([BAD, "--torch", "2.16"], 2, "with its own models and environment"),
        (["--stage", "performance"], 2, "Leave out --stage"),
        (["--suite", "kernels"], 2, "Only models can be diagnosed"),
    ],
)
def test_what_the_command_says_when_it_runs_nothing(home, words, status, message):
    code, out, err = command(home, "diagnose", *words)
    assert (code or 0, message in out + err) == (status, True), out + err
