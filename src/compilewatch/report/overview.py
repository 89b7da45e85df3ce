"""The head of a report, which says whether anything is wrong, and its foot, which says where the run ran."""

from datetime import UTC

from compilewatch.report.document import Facts, Section
from compilewatch.report.night import Night
from compilewatch.report.regressions import event_words
from compilewatch.report.wording import counted


def head(night: Night) -> Section:
    return Section(f"Run {night.run['run_id']}", [verdict(night)])


def verdict(night: Night) -> str:
    """A night on which something was not compared, or did not pass, is never called quiet."""
    accepted = sum(finding.accepted for finding in night.findings)
    new = len(night.findings) - accepted
    failing = sum(row["planned"] - row["passed"] - row["skipped"] for row in night.summary)
    cases = {
        name: len({row["case_id"] for row in getattr(night, name)}) for name in ("suspects", "flaky", "no_baseline")
    }
    still_open = len({row["finding"] for row in night.still_open})
    is_first = any(row["cause"].startswith("the first run") for row in night.no_baseline)
    parts = [
        "Nothing to compare with yet"
        if is_first and not new
        else counted(new, "new regression")
        if new
        else "No new regressions",
        night.run["state"] != "completed" and f"the run's state is {night.run['state']}",
        accepted and f"{accepted} accepted",
        *map(event_words, night.environment_events),
        still_open and f"{still_open} still open",
        cases["suspects"] and counted(cases["suspects"], "suspect"),
        cases["flaky"] and f"{cases['flaky']} flaky",
        failing and f"{counted(failing, 'case')} did not pass",
        cases["no_baseline"] and not is_first and f"{counted(cases['no_baseline'], 'case')} without a baseline",
    ]
    return "; ".join(str(part) for part in parts if part) + "."


def foot(night: Night) -> Section:
    run = night.run
    for_gpus = {"CUDA": run["cuda"], "driver": run["driver"], "Triton": run["triton"]}
    tools = {"Python": run["python"], **(for_gpus if run["device"] != "cpu" else {})}
    facts = {
        "started": f"{run['started_at'].astimezone(UTC):%Y-%m-%d %H:%M} UTC, on track {run['track']}",
        "state": ": ".join(filter(None, [run["state"], run["detail"]])),
        "torch": " at ".join(filter(None, [run["torch_version"], (run["torch_git"] or "")[:12]])),
        "machine": ", ".join(filter(None, [run["device"], run["machine"]])),
        "tools": ", ".join(f"{name} {version}" for name, version in tools.items() if version),
        "compiler": run["compiler"],
        "image": run["image"],
    }
    return Section("Environment", [Facts(None, facts)])
