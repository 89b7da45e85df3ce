"""The sections on what changed, the most urgent first."""

from collections.abc import Callable

from compilewatch.report.document import Block, Facts, Section, Table
from compilewatch.report.night import Finding, Night
from compilewatch.report.wording import (
    counted,
    differences,
    headline,
    interval,
    label,
    metric_name,
    movement,
    run_with_torch,
)
from compilewatch.store.select import Row

_MOST_ROWS = 30  # of a section that is not news
_MOST_IN_FULL = 20  # further new regressions get their id and command only
_MOST_NAMES = 10


def sections(night: Night) -> list[Section]:
    blocks: dict[str, list[Block]] = {
        "New regressions": [
            *map(finding_facts, night.findings[:_MOST_IN_FULL]),
            *(
                Facts(headline(each.lead), {"id": each.lead["finding"]}, each.command)
                for each in night.findings[_MOST_IN_FULL:]
            ),
        ],
        "Environment event": [_event(event) for event in night.environment_events],
        "Suspects": _suspects(night),
        "Noise": _table(night.refuted, "confirmations", {}, "looked like, until it was measured again"),
        "Still open": _table(
            night.still_open,
            "regressions",
            {"since": lambda row: row["first_bad_run"], "id": lambda row: row["finding"]},
        ),
        "Flaky": _table(night.flaky, "flaky", {}),
        "Recovered": _table(
            night.recovered, "regressions", {"bad since": lambda row: row["first_bad_run"]}, "had gone"
        ),
        "Improvements": _table(night.improvements, "improvements", {"since": lambda row: row["first_new_run"]}),
        "No baseline": _without_baseline(night.no_baseline),
    }
    return [Section(title, each) for title, each in blocks.items() if each]


def finding_facts(finding: Finding) -> Facts:
    lead, *others = finding.episodes
    failed = [each["detail"] for each in finding.episodes if each["metric"].endswith("_status") and each["detail"]]
    fixed = any(each["with_accuracy_fix"] for each in finding.episodes)
    values = {
        "also": "\n".join(f"{metric_name(each)} {movement(each)}" for each in others),
        "detail": "\n".join(dict.fromkeys(failed)),
        "came with": "an accuracy fix: the result was wrong before, and passes now" if fixed else None,
        "last good": run_with_torch(lead["last_good_run"], lead["good_torch"], lead["good_git"]),
        "first bad": run_with_torch(lead["first_bad_run"], lead["bad_torch"], lead["bad_git"]),
        "differs": differences(lead),
        "confirmed": "\n".join(_confirmed(each) for each in finding.episodes if each["rule"] == "confirmed"),
        "bisected": _bisected(lead),
        "to bisect": f"compilewatch bisect --regression {lead['finding']}" if _can_be_bisected(finding) else None,
        "accepted": "\n".join(dict.fromkeys(each["note"] for each in finding.episodes if each["note"])),
        "id": lead["finding"],
    }
    return Facts(headline(lead), values, finding.command)


def _confirmed(episode: Row) -> str:
    change, low, high = (episode[f"confirmed_{part}"] for part in ("change", "low", "high"))
    measured = interval({"change": change, "change_low": low, "change_high": high})
    return f"{episode['metric']} {measured}, measured again beside the last good environment"


def _can_be_bisected(finding: Finding) -> bool:
    lead, is_ours = finding.lead, (finding.command or "").startswith("compilewatch run")
    has_metric = any(each["metric"] not in ("error", "environment_status") for each in finding.episodes)
    has_ends = any(
        None not in (ends := (lead[f"good_{what}"], lead[f"bad_{what}"])) and ends[0] != ends[1]
        for what in ("torch", "revision")
    )
    return is_ours and has_metric and has_ends and lead["bisection"] is None


def _bisected(episode: Row) -> str | None:
    if episode["bisection"] is None:
        return None
    found = "the two environments did not differ when measured again"
    if episode["first_bad_version"]:
        found = f"last good {episode['last_good_version']}, first bad {episode['first_bad_version']}"
    if untested := episode["untested_versions"]:
        found += f", with {len(untested)} untested between them"
    return f"{found} (compilewatch report {episode['bisection']})"


def event_words(event: Row) -> str:
    return f"everything is {abs(event['change']):.0%} {'slower' if event['change'] > 0 else 'faster'}"


def _event(event: Row) -> str:
    cause = (
        "Their code is the same, so look at the machine."
        if event["code_known"]
        else "Their generated code was not recorded, so it may be the machine or the compiler."
    )
    return (
        f"Since {event['previous_run']}, {event_words(event)}: {event['models']} cases moved together. {cause} "
        "A case is raised only if it moved well beyond the rest."
    )


def _suspects(night: Night) -> list[Block]:
    sooner = "." if night.run["runner"] == "import" else f", or now: compilewatch confirm {night.run['run_id']}"
    table = _table(night.suspects, "suspicions", {})
    return [*table, f"Noise could have caused these. Further runs will tell{sooner}"] if table else []


def _table(rows: list[Row], view: str, more: dict[str, Callable[[Row], str]], heading: str = "change") -> list[Block]:
    """One line a case, however many of its metrics moved."""
    lines: dict[tuple[str, ...], list[str]] = {}
    for row in rows:
        key = (label(row), *(read(row) for read in more.values()))
        lines.setdefault(key, []).append(f"{metric_name(row)} {movement(row)}")
    shown = [[name, "; ".join(moves), *rest] for (name, *rest), moves in lines.items()][:_MOST_ROWS]
    blocks: list[Block] = [Table(["case", heading, *more], shown)] if shown else []
    if len(lines) > len(shown):
        blocks.append(f"And {len(lines) - len(shown)} more, in the view {view}.")
    return blocks


def _without_baseline(rows: list[Row]) -> list[Block]:
    by_cause: dict[str, list[str]] = {}
    for row in rows:
        partly = row["cause"] == "not measured before"
        metrics = ", ".join(metric.removesuffix("_status") for metric in row["metrics"])
        by_cause.setdefault(row["cause"], []).append(f"{label(row)} ({metrics})" if partly else label(row))
    return [
        f"{counted(len(names), 'case')}, {cause}"
        + ("." if len(names) > _MOST_NAMES else f": {', '.join(names)}.")
        + (" Times and memory start a new history." if cause.startswith(("another", "other")) else "")
        for cause, names in by_cause.items()
    ]
