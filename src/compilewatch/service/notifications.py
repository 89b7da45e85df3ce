"""Write the notifications: of a new finding, an unneeded workaround, and a nightly that fails or is missed."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from compilewatch.contract.config import Config
from compilewatch.contract.home import Home
from compilewatch.contract.service import NotifySettings
from compilewatch.contract.stages import WATCH
from compilewatch.report.data.diagnoses import read_unneeded_workarounds
from compilewatch.report.data.run import CaseRegressions, merged_by_fault, read_run_report
from compilewatch.report.document import Facts, Section
from compilewatch.report.rows import plain, printable
from compilewatch.report.sections.diagnoses import fault_facts, unneeded_facts
from compilewatch.report.sections.regressions import finding_facts, finding_title
from compilewatch.report.text import as_text
from compilewatch.service import outbox
from compilewatch.service.address import report_url
from compilewatch.service.nightly_state import NightlyState
from compilewatch.service.receivers import Notification
from compilewatch.service.schedule import next_after
from compilewatch.store.database import reading

_MAX_MESSAGES = 10
_MAX_SUMMARY_LINES = 50
_RUNS_WITH_REGRESSIONS = """
    select run_id, ordered_at from runs
    where track = ? and ordered_at >= ? and run_id in (select run_id from regressions where state = 'open')
    order by ordered_at
"""
_RUNS_WITH_UNNEEDED_WORKAROUNDS = """
    select run_id from runs
    where track = ? and ordered_at >= ? and run_id in (select run_id from workaround_checks where not is_needed)
    order by ordered_at
"""


def notify_regressions(home: Home, config: Config, since: datetime) -> None:
    """Queue a notification for each open finding since `since`.

    The findings with the same fault share one. If there are still many, so do the less severe ones.
    """
    with reading(home) as database:
        run_ids = [run_id for run_id, _ in database.execute(_RUNS_WITH_REGRESSIONS, [config.track, since]).fetchall()]
        findings = {
            finding.most_severe["finding"]: (run_id, finding)
            for run_id in run_ids
            for finding in read_run_report(database, run_id).findings_by_case
            if any(episode["state"] == "open" for episode in finding.episodes)
        }
    alone = {key: _finding_notification(home, run_id, finding) for key, (run_id, finding) in findings.items()}
    untold = [key for key in findings if not outbox.was_queued(home, alone[key])]
    merged = merged_by_fault([findings[key][1] for key in untold])
    new = [_finding_notification(home, findings[each.most_severe["finding"]][0], each) for each in merged]
    for each in new[:_MAX_MESSAGES]:
        outbox.queue(home, config.notify, each)
    if rest := new[_MAX_MESSAGES:]:
        body = "\n".join([*(each.subject for each in rest[:_MAX_SUMMARY_LINES]), rest[0].details["report"]])
        subject, details = f"{len(rest)} more regressions", {"findings": [each.id for each in rest]}
        summary = Notification(event="regressions", id=rest[0].id, subject=subject, body=body, details=details)
        outbox.queue(home, config.notify, summary)
    for key in untold:  # those that another notification covers get no destination, so that they count as sent
        outbox.queue(home, NotifySettings(), alone[key])


def notify_unneeded_workarounds(home: Home, config: Config, since: datetime) -> None:
    """Queue a notification for each fault that a run since `since` has found to be gone."""
    with reading(home) as database:
        runs = database.execute(_RUNS_WITH_UNNEEDED_WORKAROUNDS, [config.track, since]).fetchall()
        faults = [rows for (run_id,) in runs for rows in read_unneeded_workarounds(database, run_id)]
    for rows in faults:
        row, facts = rows[0], unneeded_facts(rows)
        report = report_url(home, row["run_id"])
        notification = Notification(
            event="workaround",
            id=f"{row['diagnosed_run']} {row['fault'] or row['case_id']}",
            subject=printable(facts.title or ""),
            body=f"{_as_text(facts)}\n{report}",
            details={"run_id": row["run_id"], "report": report, "workaround_checks": plain(rows)},
        )
        outbox.queue(home, config.notify, notification)


def notify_failure(home: Home, settings: NotifySettings, kind: str, cause: str, run_ids: Sequence[str] = ()) -> None:
    """Queue a notification of a failed nightly. Each kind of failure is sent once, until a nightly succeeds again."""
    last_good = NightlyState.of(home).last_good
    lines = [cause.partition("\n")[0]]  # any further lines are the output of the process that failed
    lines += [f"To finish it: compilewatch run --resume {run_id}" for run_id in run_ids]
    body = "\n".join([*lines, f"The last successful nightly: {_format_time(last_good)}."])
    failure = Notification(event="failed", id=f"{kind} {last_good}", subject="The nightly failed", body=body)
    outbox.queue(home, settings, failure)


def notify_if_missed(home: Home, config: Config, now: datetime) -> None:
    """Queue a notification if a nightly is overdue. Several missed in a row give only one."""
    state = NightlyState.of(home)
    since = max(filter(None, [state.began, state.scheduled_since]), default=now)
    due = next_after(config.nightly, since)
    if now > due + timedelta(minutes=config.nightly.late_minutes):
        cause = (
            "The previous one is still running" if state.is_going else "The service was down, or its schedule paused"
        )
        body = f"The nightly due at {_format_time(due)} did not start in time. {cause}."
        missed = Notification(event="missed", id=str(since), subject="A nightly was missed", body=body)
        outbox.queue(home, config.notify, missed)


def _finding_notification(home: Home, run_id: str, finding: CaseRegressions) -> Notification:
    finding = _without_program_output(finding)
    covered, report = [finding, *finding.same_fault], report_url(home, run_id)
    episodes = [episode for each in covered for episode in each.episodes]
    details = {"run_id": run_id, "report": report, "command": finding.command, "episodes": plain(episodes)}
    text = _as_text(finding_facts(finding))
    if diagnoses := [each.diagnosis for each in covered if each.diagnosis]:
        diagnoses.sort(key=lambda row: row["status"] != "pass")  # the first is shown in full
        text += f"\n\nDiagnosis\n{_as_text(fault_facts(diagnoses, home))}\n"
        # A minimal script can hold values from the user's model, and is long.
        details["diagnoses"] = plain([{**row, "minimal_text": None, "minimal_output": None} for row in diagnoses])
    return Notification(
        event="regression",
        id=finding.most_severe["finding"],
        subject=f"Regression in {printable(finding_title(finding))}",
        body=f"{text}\n{report}",
        details=details,
    )


def _without_program_output(finding: CaseRegressions) -> CaseRegressions:
    """Drop what a watched program printed or raised. That can be anything, and a notification goes to a third party."""
    episodes = [{**each, "detail": None} if each["stage"] == WATCH else each for each in finding.episodes]
    return replace(finding, episodes=episodes, same_fault=[*map(_without_program_output, finding.same_fault)])


def _as_text(facts: Facts) -> str:
    """Return the facts without their title, which is the notification's subject."""
    return as_text([Section("", [facts])]).strip().partition("\n")[2]


def _format_time(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if moment else "none yet"
