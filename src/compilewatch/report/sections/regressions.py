"""The sections of a run's report on what changed: regressions, suspects, improvements and so on."""

from collections.abc import Sequence
from dataclasses import replace

from compilewatch.contract.metrics import METRICS
from compilewatch.contract.stages import WATCH
from compilewatch.report import wording
from compilewatch.report.data.run import CaseRegressions, RunReport
from compilewatch.report.document import Block, Facts, Table
from compilewatch.report.rows import grouped
from compilewatch.report.sections.profiles import cause_lines
from compilewatch.report.wording import counted, headline, label, limited, metric_movement, run_with_torch
from compilewatch.store.select import Row

_MOST_ROWS = 30  # in each section other than the new regressions
_MOST_IN_FULL = 20  # further new regressions get only their new graph breaks, id and command
_MOST_NAMES = 10


def blocks_by_title(report: RunReport) -> dict[str, Sequence[Block]]:
    in_full, in_brief = report.findings[:_MOST_IN_FULL], report.findings[_MOST_IN_FULL:]
    return {
        "New regressions": [*map(_full_facts, in_full), *map(_brief_facts, in_brief)],
        "Environment event": [describe_event(event) for event in report.environment_events],
        "Suspects": _suspects(report),
        "Noise": _table(report.refuted, "confirmations", {}, "change that a second measurement did not find"),
        "Still open": _table(report.still_open, "regressions", {"since": "first_bad_run", "id": "finding"}),
        "Flaky": _table(report.flaky, "flaky", {}),
        "Recovered": _table(report.recovered, "regressions", {"bad since": "first_bad_run"}, "had gone"),
        "Improvements": _table(report.improvements, "improvements", {"since": "first_new_run"}),
        "No baseline": without_baseline(report.no_baseline),
    }


def finding_facts(finding: CaseRegressions) -> Facts:
    """Return a new regression's entry in a report or a notification."""
    values = {key.replace("_", " "): value for key, value in finding_details(finding).items()}
    return Facts(finding_title(finding), values, finding.command)


def finding_title(finding: CaseRegressions) -> str:
    others = f", and {counted(len(finding.same_fault), 'other case')} with the same fault"
    return headline(finding.most_severe) + (others if finding.same_fault else "")


def _full_facts(finding: CaseRegressions) -> Facts:
    """A program's failure is in that program's own part of the report, and is not repeated here."""
    facts = finding_facts(finding)
    is_program = METRICS[finding.most_severe["metric"]].stage == WATCH
    return replace(facts, values={**facts.values, "detail": None}) if is_program else facts


def _brief_facts(finding: CaseRegressions) -> Facts:
    facts = finding_facts(finding)
    return Facts(facts.title, {key: facts.values[key] for key in ("same fault", "new break", "id")}, facts.command)


def finding_details(finding: CaseRegressions) -> dict[str, str | None]:
    """Return what is known about a new regression. What does not apply is empty or None."""
    most_severe, *others = episodes = finding.episodes
    errors = [each["detail"] for each in episodes if METRICS[each["metric"]].is_status and each["detail"]]
    fixed = any(each["with_accuracy_fix"] for each in episodes)
    diagnosis = finding.diagnosis or {}
    return {
        "also": "\n".join(map(metric_movement, others)),
        "detail": "\n".join(dict.fromkeys(errors)),
        "cause": cause_lines(finding.slower_lines),
        "at": wording.place(diagnosis) if diagnosis.get("file") else None,
        "culprit": diagnosis.get("culprit"),
        "same_fault": _same_fault(finding),
        "new_break": wording.places_and_reasons(finding.new_breaks),
        "new_recompile": wording.places_and_reasons(finding.new_recompiles),
        "came_with": "an accuracy fix: the result was wrong before, and passes now" if fixed else None,
        "before" if finding.was_failing else "last_good": run_with_torch(
            most_severe["last_good_run"], most_severe["good_torch"], most_severe["good_git"]
        ),
        "first_bad": run_with_torch(most_severe["first_bad_run"], most_severe["bad_torch"], most_severe["bad_git"]),
        "differs": wording.differences(most_severe),
        "confirmed": "\n".join(_confirmed(each) for each in episodes if each["rule"] == "confirmed"),
        "bisected": _bisected(most_severe),
        "to_bisect": f"compilewatch bisect --regression {most_severe['finding']}"
        if _can_be_bisected(finding)
        else None,
        "accepted": "\n".join(dict.fromkeys(each["note"] for each in episodes if each["note"])),
        "id": most_severe["finding"],
    }


def _same_fault(finding: CaseRegressions) -> str:
    """Return the other cases that an entry stands for, each with its own id, on a line for each way they changed."""
    names: dict[str, list[str]] = {}
    for other in finding.same_fault:
        name = f"{label(other.most_severe)} (id {other.most_severe['finding']})"
        names.setdefault("; ".join(map(metric_movement, other.episodes)), []).append(name)
    lines = [f"{moved} in {', '.join(limited(each, _MOST_ROWS))}" for moved, each in names.items()]
    return "\n".join(limited(lines, _MOST_ROWS))


def _confirmed(episode: Row) -> str:
    change, low, high = (episode[f"confirmed_{part}"] for part in ("change", "low", "high"))
    measured = wording.change_interval({"change": change, "change_low": low, "change_high": high})
    return f"{episode['metric']} {measured}, measured again beside the last good environment"


def _can_be_bisected(finding: CaseRegressions) -> bool:
    most_severe = finding.most_severe
    has_metric = any(each["metric"] not in ("error", "environment_status") for each in finding.episodes)
    has_ends = wording.differs(most_severe, "torch") or wording.differs(most_severe, "revision")
    return not finding.imported and has_metric and has_ends and most_severe["bisection"] is None


def _bisected(episode: Row) -> str | None:
    if episode["bisection"] is None:
        return None
    found = "the two environments did not differ when measured again"
    if episode["first_bad_version"]:
        found = f"last good {episode['last_good_version']}, first bad {episode['first_bad_version']}"
    if untested := episode["untested_versions"]:
        found += f", with {len(untested)} untested between them"
    return f"{found} (compilewatch report {episode['bisection']})"


def describe_event(event: Row) -> str:
    """Return a paragraph on a row of `environment_events`."""
    cause = (
        "Their code is the same, so look at the machine."
        if event["code_known"]
        else "Their generated code was not recorded, so it may be the machine or the compiler."
    )
    return (
        f"Since {event['previous_run']}, {wording.event_words(event)}: {event['models']} cases moved together. {cause} "
        "A case counts as a regression only if it moved much more than the rest."
    )


def _suspects(report: RunReport) -> list[Block]:
    advice = "Noise could have caused these. Further runs will tell"
    advice += "." if report.run["runner"] == "import" else f", or now: compilewatch confirm {report.run['run_id']}"
    return [*_table(report.suspects, "suspicions", {}), advice] if report.suspects else []


def _table(rows: list[Row], view: str, more: dict[str, str], heading: str = "change") -> list[Block]:
    """Return one line per case, however many of its metrics moved. `more` maps further headings to columns."""
    lines = [
        [label(own[0]), "; ".join(map(metric_movement, own)), *(own[0][column] for column in more.values())]
        for own in grouped(rows, "case_id", *more.values()).values()
    ]
    blocks: list[Block] = [Table(["case", heading, *more], lines[:_MOST_ROWS])] if lines else []
    if len(lines) > _MOST_ROWS:
        blocks.append(f"And {len(lines) - _MOST_ROWS} more, in the view {view}.")
    return blocks


def without_baseline(rows: list[Row]) -> list[str]:
    """Return a paragraph for each reason why cases had no history to be compared with."""
    paragraphs = []
    for (kind, cause), cases in grouped(rows, "cause_kind", "cause").items():
        is_partly_new = kind == "new_metric"
        names = [label(row) + (f" ({_metric_titles(row)})" if is_partly_new else "") for row in cases]
        cause = "with a first value of some metrics" if is_partly_new else cause
        listed = "." if len(names) > _MOST_NAMES else f": {', '.join(names)}."
        effect = " Times and memory start a new history." if kind in ("new_machine", "new_shapes") else ""
        paragraphs.append(f"{counted(len(names), 'case')}, {cause}{listed}{effect}")
    return paragraphs


def _metric_titles(row: Row) -> str:
    return ", ".join(METRICS[name].title.lower() for name in row["metrics"])
