"""Describe cases and changes in words. The functions take rows of the views."""

import math

from compilewatch.contract.metrics import DIVERGENCES, METRICS
from compilewatch.report.rows import cell, grouped
from compilewatch.store.select import Row

_MOST_PACKAGES = 8
_MOST_REASONS = 2  # for one place and cure
_WIDEST_UNCHANGED = 0.5  # with a wider interval, "unchanged" would claim too much
_LONGEST_LINE = 160
_STATUS_OF_VALUE = {1: "pass", 0.5: "inconclusive", 0: "failing"}
_RULES = {"drift": ", by slow drift", "stuck": ", and no longer only now and then"}
_WHY_UNDECIDED = {
    "failure": "a timing round failed",
    "noise_floor": "too small for more rounds to tell",
    "budget": "the time ran out (compare.budget)",
    "max_rounds": "too noisy after the most rounds allowed",
    "stopped": "no further rounds were run",
}


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Return a count with its noun, such as "1 case" or "2 cases"."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def limited(items: list[str], most: int) -> list[str]:
    """Return the first few items, and then one that counts the rest."""
    return items if len(items) <= most + 1 else [*items[:most], f"and {len(items) - most} more"]


def first_line(text: str | None) -> str | None:
    """Return the start of an error message, short enough for a table."""
    return (text or "").partition("\n")[0][:_LONGEST_LINE] or None


def label(row: Row) -> str:
    """Return a case's model, followed by its settings that are neither defaults nor already part of that name."""
    implied = ("inference", "native", "default", *(row["model"] or "").split("/")[1:])
    settings = [row[key] for key in ("mode", "dtype", "variant") if row.get(key) and row[key] not in implied]
    return " ".join([row["model"] or "environment", *settings])


def place(site: Row) -> str:
    """Return the file and line of a graph break, a recompile or a skipped frame."""
    return ":".join(str(part) for part in (site["file"], site["line"]) if part) or "an unknown place"


def places_and_reasons(sites: list[Row]) -> str:
    """Return a line for each graph break or recompile. Those with one place and cure are followed by that cure."""
    lines = []
    for (_, _, cure), alike in grouped(sites, "file", "line", "cure").items():
        reasons = [f"{place(site)}: {site.get('explanation') or site['reason']}" for site in alike]
        lines += [*limited(reasons, _MOST_REASONS), f"  cure: {cure}"] if cure else reasons
    return "\n".join(lines)


def metric_name(metric: str) -> str:
    """Return a metric's name, or for a status the name of its stage."""
    return METRICS[metric].stage if METRICS[metric].is_status else metric


def movement(row: Row) -> str:
    """Return a change from `baseline` to `value`, such as "10 -> 12 (+20.0%)".

    A regression that is still open is shown with its latest value, and not with the one that raised it.
    """
    if "latest_value" in row:
        latest = {key: row[f"latest_{key}"] for key in ("value", "change", "status")}
        text = movement({"metric": row["metric"], "baseline": row["baseline"], "rule": row["rule"], **latest})
        return text if row["measured_now"] else f"{text}, last measured in {row['latest_run']}"
    before, after, metric = row["baseline"], row["value"], METRICS[row["metric"]]
    if metric.is_status:
        status = "no result" if row.get("status") == "missing" else row.get("status")
        text = f"{_STATUS_OF_VALUE[before]} -> {status or _STATUS_OF_VALUE[after]}"
    elif metric.unit == "share":
        digits = 1 if abs(after - before) >= 0.001 else 4
        text = f"{before:.{digits}%} -> {after:.{digits}%}"
    elif metric.kind == "exact":
        text = f"{before:.12g} -> {after:.12g}"
    else:
        text = f"{cell(before)} -> {cell(after)} ({_relative(row['change'], row['change'] >= 1)})"
    return text + (" on a busy machine" if row.get("disturbed") else _RULES.get(row.get("rule") or "", ""))


def metric_movement(row: Row) -> str:
    """Return a change with its metric, such as "graph_breaks 0 -> 1"."""
    return f"{metric_name(row['metric'])} {movement(row)}"


def headline(row: Row) -> str:
    """Return a change with its case and metric."""
    return f"{label(row)}: {metric_movement(row)}"


def change_words(row: Row) -> str:
    """Return a row of `comparisons` as a change from the base to the head."""
    if row["metric"] == DIVERGENCES:
        return "its numbers part" if row["head"] else str(row["detail"])
    if row["head_status"]:
        return f"{metric_name(row['metric'])} {' -> '.join(dict.fromkeys([row['base_status'], row['head_status']]))}"
    if row["rounds"]:
        return f"{row['metric']} {cell(row['base'])} -> {cell(row['head'])}, {change_interval(row)}"
    return metric_movement({**row, "baseline": row["base"], "value": row["head"]})


def conclusion_words(row: Row) -> str:
    """Return what a timed row of `comparisons` has established, such as "unchanged to within 5%"."""
    metric = METRICS[row["metric"]]
    match row["conclusion"]:
        case "undecided":
            return f"not decided: {_WHY_UNDECIDED[row['undecided_because']]}"
        case "negligible":
            return f"changed, but only by {cell(abs(row['head'] - row['base']))} {metric.unit}"
        case "unchanged" if row["unchanged_within"] * row["base"] < metric.min_amount:
            return f"unchanged to within {metric.min_amount} {metric.unit}"
        case "unchanged" if row["unchanged_within"] < 0.02:
            return f"unchanged to within {math.ceil(1000 * row['unchanged_within']) / 10}%"
        case "unchanged" if row["unchanged_within"] > _WIDEST_UNCHANGED:
            return "no change found, but the interval is wide"
        case "unchanged":
            return f"unchanged to within {math.ceil(100 * row['unchanged_within'])}%"
    return str(row["conclusion"])


def change_interval(row: Row) -> str:
    """Return a relative change with its interval, such as "+9.0% (+5.0% to +13.1%)"."""
    numbers = row["change"], row["change_low"], row["change_high"]
    return "{} ({} to {})".format(*(_relative(number, row["change"] >= 1) for number in numbers))


def _relative(change: float, as_factor: bool) -> str:
    return f"{change + 1:.3g}x" if as_factor else f"{change:+.1%}"


def event_words(event: Row) -> str:
    """Return a row of `environment_events` as a phrase."""
    return f"everything is {abs(event['change']):.0%} {'slower' if event['change'] > 0 else 'faster'}"


def run_with_torch(run_id: str, version: str | None, git: str | None) -> str:
    return run_id + (f", torch {version}" if version else "") + (f" at {git[:12]}" if git else "")


def differs(regression: Row, what: str) -> bool:
    """Return whether `good_WHAT` and `bad_WHAT` were both recorded, and differ."""
    good, bad = regression[f"good_{what}"], regression[f"bad_{what}"]
    return None not in (good, bad) and good != bad


def differences(row: Row) -> str | None:
    """Return what differed between a regression's last good and first bad run, as far as that was recorded."""
    packages = row["changed_packages"]
    flags = {
        "torch": row["good_torch"]
        and row["bad_torch"]
        and (differs(row, "torch") or row["good_git"] != row["bad_git"]),
        "model source": row["source_changed"],
        "generated code": row["code_changed"],
        "packages": None if packages is None else bool(packages),
    }
    changed = [name for name, flag in flags.items() if flag and name != "packages"]
    if differs(row, "revision"):
        changed.append("your code {good_revision:.12}..{bad_revision:.12}".format_map(row))
    if packages:  # each is "NAME OLD -> NEW"
        if any(each.startswith("torch ") for each in packages):
            changed = [name for name in changed if name != "torch"]
        packages = sorted(packages, key=lambda each: not each.startswith("torch "))
        more = len(packages) - _MOST_PACKAGES
        changed += [*packages[:_MOST_PACKAGES], *([counted(more, "more package")] if more > 0 else [])]
    same = [name for name, flag in flags.items() if flag is False]
    if not changed and not same:
        return None
    return (", ".join(changed) or "nothing recorded") + (f" (the same: {', '.join(same)})" if same else "")
