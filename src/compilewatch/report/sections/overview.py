"""The first line of a run's report, which says whether anything is wrong, and its description of the environment."""

from datetime import UTC

from compilewatch.contract.devices import DEVICES
from compilewatch.report.data.run import RunReport
from compilewatch.report.document import Block, Facts, Table
from compilewatch.report.rows import grouped
from compilewatch.report.sections import programs
from compilewatch.report.wording import counted, event_words
from compilewatch.store.select import Row


def verdict(report: RunReport) -> str:
    """Return the one-line summary of a run."""
    return "; ".join(part.removesuffix(".") for part in verdict_parts(report)) + "."


def verdict_parts(report: RunReport) -> list[str]:
    """Return the main result, and then everything else that keeps the run from being all clear."""
    new, accepted, failing = report.new_count, len(report.findings) - report.new_count, report.failing_count
    # A case that only gained a metric, such as a time once it passes, was compared in all the others.
    without_history = [row for row in report.no_baseline if row["cause_kind"] != "new_metric"]
    suspects, flaky, uncompared = (
        len(grouped(rows, "case_id")) for rows in (report.suspects, report.flaky, without_history)
    )
    cured = sum(bool(row["workaround"]) for rows in report.faults for row in rows)
    is_first = any(row["cause_kind"] == "first_run" for row in report.no_baseline)
    did_not_pass = failing and f"{counted(failing, 'case')} did not pass"
    regressions = new and counted(new, "new regression")
    if report.is_one_program:  # what happened to it matters more than its history
        main = [*programs.verdict_parts(report.results), regressions]
    elif is_first and not new:
        main = [did_not_pass or _passes(report)]
    else:
        main = [regressions or "No new regressions"]
    is_about_history = not report.is_one_program and (new or not is_first)
    parts = [
        *main,
        report.unfinished,
        report.proves_nothing and is_about_history and not (new or report.unfinished) and "no case got a verdict",
        accepted and f"{accepted} accepted",
        *map(event_words, report.environment_events),
        report.still_open and f"{len(grouped(report.still_open, 'finding'))} still open",
        suspects and counted(suspects, "suspect"),
        flaky and f"{flaky} flaky",
        is_about_history and did_not_pass,
        cured and f"{cured} with a workaround",
        report.unchecked_count and f"{counted(report.unchecked_count, 'program')} not checked",
        uncompared and is_about_history and not is_first and f"{counted(uncompared, 'case')} without a baseline",
    ]
    return [str(part) for part in parts if part]


def _passes(report: RunReport) -> str:
    planned = grouped([row for row in report.results.planned if row["model"]], "case_id")
    passed = sum(any(row["status"] == "pass" for row in rows) for rows in planned.values())
    return f"{counted(passed, 'case')} passed" if passed else "No case passed"


def night_overview(reports: list[RunReport]) -> list[Block]:
    """Return the summary of several runs of one night: a line for all, and a table with each one's verdict."""
    new = sum(report.new_count for report in reports)
    keys = ("run_id", "track", "device", "machine")
    rows = [[*(report.run[key] for key in keys), verdict(report)] for report in reports]
    return [
        f"{counted(new, 'new regression') if new else 'No new regressions'} in {len(reports)} runs.",
        Table(["run", *keys[1:], "verdict"], rows),
    ]


def environment(run: Row) -> Facts:
    """Return when, where and with which software a run was measured."""
    tools = {"Python": run["python"]}
    if (device := DEVICES.get(run["device"])) and device.gpu:
        tools |= {"CUDA": run["cuda"], "driver": run["driver"], "Triton": run["triton"]}
    facts = {
        "started": f"{run['started_at'].astimezone(UTC):%Y-%m-%d %H:%M} UTC, on track {run['track']}",
        "state": ": ".join(filter(None, [run["state"], run["detail"]])),
        "torch": " at ".join(filter(None, [run["torch_version"], (run["torch_git"] or "")[:12]])),
        "machine": ", ".join(filter(None, [run["device"], run["machine"]])),
        "tools": ", ".join(f"{name} {version}" for name, version in tools.items() if version),
        "compiler": run["compiler"],
        "image": run["image"],
    }
    return Facts(None, facts)
