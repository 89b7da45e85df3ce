"""A report in JUnit's XML, which CI systems show as tests: one a new regression, then one a stage and case."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from duckdb import DuckDBPyConnection

from compilewatch.contract.home import Home
from compilewatch.report.comparison import by_case
from compilewatch.report.document import Facts, Section
from compilewatch.report.experiments import Experiment
from compilewatch.report.night import Night
from compilewatch.report.regressions import finding_facts
from compilewatch.report.text import as_text
from compilewatch.report.wording import label
from compilewatch.store.select import select

_PLANNED = """
    select
        planned.stage, cases.model, cases.mode, cases.dtype, cases.variant,
        coalesce(result.status, 'missing') as status, result.detail, result.seconds
    from (from raw.planned where run_id = $run) as planned
    left join (from raw.results where run_id = $run) as result using (stage, case_id)
    left join (from cases where run_id = $run) as cases using (case_id)
    order by all
"""
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_ELEMENTS = {"pass": None, "skipped": "skipped", "inconclusive": "skipped", "missing": "error", "eager_error": "error"}


def as_junit(database: DuckDBPyConnection, night: Night) -> str:
    findings = [
        (f"{label(each.lead)} {each.lead['metric']}", "skipped" if each.accepted else "failure", finding_facts(each))
        for each in night.findings
    ]
    return _document(database, night.run["run_id"], findings)


def experiment_as_junit(database: DuckDBPyConnection, experiment: Experiment, home: Home) -> str:
    leads = {row["case_id"]: label(row) for row in experiment.changed("worse")}
    worse = zip(leads.values(), by_case(experiment, "worse", home), strict=True)
    run_id = experiment.about["head_run"] or experiment.about["run_id"]
    return _document(database, run_id, [(name, "failure", facts) for name, facts in worse])


def _document(database: DuckDBPyConnection, run_id: str, findings: list[tuple[str, str, Facts]]) -> str:
    """Each finding has its test's name, its element, and what to say."""
    root = Element("testsuites", name=f"compilewatch {run_id}")
    regressions = SubElement(root, "testsuite", name="regressions")
    for name, element, facts in findings:
        outcome = SubElement(_test(regressions, name), element, message=facts.title or "")
        outcome.text = as_text([Section("Regression", [facts])])
    if not findings:
        _test(regressions, "no new regressions")

    suites: dict[str, Element] = {}
    for row in select(database, _PLANNED, run_id):
        if row["stage"] not in suites:
            suites[row["stage"]] = SubElement(root, "testsuite", name=row["stage"])
        test = _test(suites[row["stage"]], label(row))
        if row["seconds"] is not None:
            test.set("time", f"{row['seconds']:.3f}")
        if tag := _ELEMENTS.get(row["status"], "failure"):
            SubElement(test, tag, message=row["status"]).text = row["detail"]

    for group in (root, *root):
        for attribute, tag in {
            "tests": "testcase",
            "failures": "failure",
            "errors": "error",
            "skipped": "skipped",
        }.items():
            group.set(attribute, str(len(group.findall(f".//{tag}"))))
    indent(root)
    text = _NOT_XML.sub(lambda found: repr(found[0])[1:-1], tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _test(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
