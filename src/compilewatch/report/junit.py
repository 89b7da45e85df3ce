"""Render a report as JUnit XML, which CI systems show as tests: one per new regression, and one per stage and case."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from compilewatch.contract.home import Home
from compilewatch.report.data.experiments import ExperimentReport
from compilewatch.report.data.results import RunResults
from compilewatch.report.data.run import RunReport
from compilewatch.report.document import Facts, Section
from compilewatch.report.rows import grouped
from compilewatch.report.sections.comparison import case_facts, undecided_facts
from compilewatch.report.sections.regressions import finding_facts
from compilewatch.report.text import as_text
from compilewatch.report.wording import label
from compilewatch.store.select import Row

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# JUnit's `error` is a test that could not tell. Any other status is a `failure`.
_ELEMENTS = {"pass": None, "skipped": "error", "inconclusive": "error", "missing": "error", "eager_error": "error"}
_COUNTED_ELEMENTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def as_junit(reports: list[RunReport]) -> str:
    """Return the suites of each run. If there are several runs, a suite's name ends with its device and run."""
    root = Element("testsuites", name=f"compilewatch {reports[0].results.run_id}")
    for report in reports:
        findings = [
            (
                f"{label(each.most_severe)} {each.most_severe['metric']}",
                "skipped" if each.accepted else "failure",
                finding_facts(each),
            )
            for each in report.findings_by_case
        ]
        suffix = " ({device}, {run_id})".format_map(report.run) if len(reports) > 1 else ""
        findings += _without_answer(report.unfinished, report.proves_nothing)
        _add_suites(root, report.results, findings, suffix)
    return _as_xml(root)


def experiment_as_junit(report: ExperimentReport, home: Home) -> str:
    cases = grouped(report.with_verdict("worse"), "case_id").values()
    findings = [(label(rows[0]), "failure", case_facts(report, rows, home)) for rows in cases]
    for rows in report.undecided_cases:
        findings.append((f"{label(rows[0])} (not decided)", "skipped", undecided_facts(rows)))
    findings += _without_answer(report.unfinished, report.proves_nothing)
    root = Element("testsuites", name=f"compilewatch {report.head_results.run_id}")
    _add_suites(root, report.head_results, findings)
    return _as_xml(root)


def _without_answer(unfinished: str | None, proves_nothing: bool) -> list[tuple[str, str, Facts]]:
    """Return an error for a run that fails every gate, so that it is not shown as free of regressions."""
    reason = unfinished or (proves_nothing and "no case got a verdict")
    return [("the run gave an answer", "error", Facts(reason, {}))] if reason else []


def _add_suites(root: Element, results: RunResults, findings: list[tuple[str, str, Facts]], suffix: str = "") -> None:
    """Add one run's suites. Each finding is a test's name, the tag of its outcome, and its description."""
    regressions = SubElement(root, "testsuite", name=f"regressions{suffix}")
    for name, element, facts in findings:
        outcome = SubElement(_test(regressions, name), element, message=facts.title or "")
        outcome.text = as_text([Section("Regression", [facts])])
    if not findings:
        _test(regressions, "no new regressions")

    for stage, rows in grouped(results.planned, "stage").items():
        suite = SubElement(root, "testsuite", name=stage + suffix)
        for row in rows:
            test = _test(suite, label(row))
            if row["seconds"] is not None:
                test.set("time", f"{row['seconds']:.3f}")
            if tag := _element_for(row):
                SubElement(test, tag, message=row["status"]).text = row["detail"]


def _element_for(row: Row) -> str | None:
    """Return the tag of a stage's outcome. A failure counts once, and not again for the stages that it blocked."""
    return "skipped" if row["is_excused"] or row["blocked_by"] else _ELEMENTS.get(row["status"], "failure")


def _as_xml(root: Element) -> str:
    for group in (root, *root):
        for attribute, tag in _COUNTED_ELEMENTS.items():
            group.set(attribute, str(len(group.findall(f".//{tag}"))))
    indent(root)
    text = _NOT_XML.sub(lambda found: repr(found[0])[1:-1], tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _test(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
