"""Cases and changes in words."""

from compilewatch.report.rows import cell
from compilewatch.store.select import Row

_MOST_PACKAGES = 8
_STATUS_OF_VALUE = {1: "pass", 0.5: "inconclusive", 0: "failing"}
_RULES = {"drift": ", by slow drift", "stuck": ", and no longer only now and then"}


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def label(row: Row) -> str:
    """A case's model, and whatever is not usual about its configuration."""
    usual = ("inference", "native", "default", *(row["model"] or "").split("/")[1:])  # as in a kernel's name
    settings = [row[key] for key in ("mode", "dtype", "variant") if row[key] and row[key] not in usual]
    return " ".join([row["model"] or "environment", *settings])


def metric_name(row: Row) -> str:
    return str(row["metric"]).removesuffix("_status")


def movement(row: Row) -> str:
    """From what to what, and by how much."""
    before, after, metric = row["baseline"], row["value"], row["metric"]
    if metric.endswith("_status"):
        status = "no result" if row.get("status") == "missing" else row.get("status")
        text = f"{_STATUS_OF_VALUE[before]} -> {status or _STATUS_OF_VALUE[after]}"
    elif metric == "pct_ops":
        digits = 1 if abs(after - before) >= 0.001 else 4
        text = f"{before:.{digits}%} -> {after:.{digits}%}"
    elif metric in ("graph_breaks", "recompiles"):
        text = f"{before:.0f} -> {after:.0f}"
    else:
        text = f"{cell(before)} -> {cell(after)} ({share(row['change'])})"
    return text + (" on a busy machine" if row.get("disturbed") else _RULES.get(row.get("rule") or "", ""))


def share(change: float) -> str:
    return f"{change + 1:.3g}x" if change >= 1 else f"{change:+.1%}"


def interval(row: Row) -> str:
    numbers = row["change"], row["change_low"], row["change_high"]
    return "{} ({} to {})".format(*(f"{each + 1:.3g}x" if row["change"] >= 1 else f"{each:+.1%}" for each in numbers))


def headline(row: Row) -> str:
    return f"{label(row)}: {metric_name(row)} {movement(row)}"


def run_with_torch(run_id: str, version: str | None, git: str | None) -> str:
    return run_id + (f", torch {version}" if version else "") + (f" at {git[:12]}" if git else "")


def differences(row: Row) -> str | None:
    """What differed between the last good and the first bad run, as far as it was recorded."""
    packages = row["changed_packages"]
    flags = {
        "torch": row["good_torch"] and row["bad_torch"] and _torch(row, "good") != _torch(row, "bad"),
        "model source": row["source_changed"],
        "generated code": row["code_changed"],
        "packages": None if packages is None else bool(packages),
    }
    changed = [name for name, flag in flags.items() if flag and name != "packages"]
    if None not in (revisions := (row["good_revision"], row["bad_revision"])) and len(set(revisions)) > 1:
        changed.append("your code {:.12}..{:.12}".format(*revisions))
    if packages:
        if any(each.startswith("torch ") for each in packages):
            changed = [name for name in changed if name != "torch"]
        packages = sorted(packages, key=lambda each: not each.startswith("torch "))
        more = len(packages) - _MOST_PACKAGES
        changed += [*packages[:_MOST_PACKAGES], *([counted(more, "more package")] if more > 0 else [])]
    same = [name for name, flag in flags.items() if flag is False]
    if not changed and not same:
        return None
    return (", ".join(changed) or "nothing recorded") + (f" (the same: {', '.join(same)})" if same else "")


def _torch(row: Row, side: str) -> tuple[str, str | None]:
    return row[f"{side}_torch"], row[f"{side}_git"]
