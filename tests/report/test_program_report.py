"""The report of one watched program."""

import pytest
from journals import case, command, write_run
from pages import go, opened, tabs, view
from playwright.sync_api import expect

from compilewatch.contract.case import Source
from compilewatch.contract.measurements import CompiledFunction, Outcome, Program, ProgramFinding

TRAIN = case("train").model_copy(update={"source": Source(kind="program", target=".", options={"command": ["t"]})})
WRONG = "conv.weight.grad is off by 0.14"


def watched(status, detail=None, findings=(), eager=0):
    function = dict.fromkeys(CompiledFunction.model_fields, 0) | {"function": "Net", "file": "t.py", "calls": 40}
    function["called_by"] = None
    program = dict.fromkeys(Program.model_fields, 0) | {"command": "t", "compiled_calls": 40, "eager_fallbacks": eager}
    lists = {"functions": [function], "findings": findings, "breaks": [], "recompiles": [], "skipped_frames": []}
    outcome = Outcome(status=status, detail=detail, program=program | lists | {"source_hash": None})
    return [("watch", TRAIN, outcome)]


@pytest.mark.parametrize(
    ("outcomes", "first_line"),
    [
        (watched("pass"), "train: pass."),
        (watched("pass", eager=32), "train: pass; 32 of its 40 calls ran eagerly."),
        (watched("inconclusive", "Net was not checked. Wait."), "train: inconclusive: Net was not checked. Wait."),
    ],
)
def test_a_few_lines_start_with_the_verdict(home, outcomes, first_line):
    write_run(home, 0, outcomes)
    lines = command(home, "report")[1].splitlines()
    assert lines[0] == first_line and len(lines) <= 10
    assert any("gradients" in line for line in lines) and "not checked" not in "".join(lines[1:])


def test_a_failure_is_printed_once(home):
    findings = [
        ProgramFinding(kind="mismatch", function="Net", call=call, rank=rank, detail=WRONG + more, saved_case="a/b.py")
        for rank in (0, 1)
        for call, more in ((1, f"{rank}"), (2, "9"))
    ]
    write_run(home, 0, watched("pass"))
    write_run(home, 1, watched("mismatch", f"call 1 of Net: {WRONG}", findings))
    text = command(home, "report")[1]
    assert text.startswith("train: mismatch in Net; 1 new regression.\n")
    assert text.count(WRONG) == 1 and "on rank 0 and 1" in text and "inputs and weights" in text


def test_the_page_opens_on_the_findings_and_has_no_empty_tab(browser, home, tmp_path):
    findings = [ProgramFinding(kind="mismatch", function="Net", call=1, detail=WRONG)]
    write_run(home, 0, watched("mismatch", WRONG, findings))
    assert command(home, "report", "--format", "html", "--output", tmp_path / "report.html")[0] == 0
    with opened(browser, (tmp_path / "report.html").as_uri(), viewport={"width": 375, "height": 700}) as page:
        expect(view(page).get_by_text(WRONG)).to_have_count(1)
        assert tabs(page) == ["Overview", "Programs", "Environment"]
        for title in tabs(page):
            go(page, title)
            assert page.evaluate("document.documentElement.scrollWidth") == 375, title
