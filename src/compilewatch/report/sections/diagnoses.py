"""Where each fault is, what causes it and how to avoid it; and the workarounds that a later torch does not need."""

from compilewatch.contract.diagnosis import CUDA_GRAPHS
from compilewatch.contract.home import Home
from compilewatch.contract.names import FAULT_PREFIX
from compilewatch.report.document import Code, Facts
from compilewatch.report.rows import grouped, printable
from compilewatch.report.wording import counted, first_line, label, limited, place
from compilewatch.store.select import Row

_MOST_CASES = 20  # that are named in one entry
_MOST_WORKAROUNDS = 5  # different ones, in one entry
_MOST_LINES = 8
_STEPS = {
    "repeat": "repeating the fault",
    "minimize": "the minimal script",
    "culprit": "the culprit",
    "locate": "the location",
    "workaround": "the workaround",
    "speed": "timing the workaround",
}


def fault_facts(rows: list[Row], home: Home) -> Facts:
    """Return the one entry for all the rows of `diagnoses` that have the same fault. The first is shown in full."""
    row, *others = rows
    cases = f"{label(row)} and {counted(len(others), 'other case')}" if others else label(row)
    title = f"{cases}: {'flaky ' if row['is_flaky'] else ''}{row['failure']}"
    title += f" in {row['operator']}" if row["operator"] else ""
    title += f", in the {row['direction']} pass" if row["direction"] else ""
    also = [f"{_names(here)}, at {place(here[0])}" for here in grouped(others, "file", "line").values()]
    values = {
        **_location(row),
        "also in": "\n".join(limited(also, _MOST_CASES)),
        "culprit": row["culprit"],
        "blame": row["blame"],
        "first bad": next((each["first_bad"] for each in rows if each["first_bad"]), None),
        "minimal script": row["minimal"] and _minimal(row, home),
        "bug report": row["bug_report"] and str(home.path / row["bug_report"]),
        **_shortfalls(row, home),
        "with workaround": row["workaround_file"] and str(home.path / row["workaround_file"]),
        "workaround": row["workaround"] and _workaround_effect(row),
    }
    return Facts(title, values, code=_workarounds(rows))


def unneeded_facts(rows: list[Row]) -> Facts:
    """Return the entry for the rows of `workaround_checks` whose one fault has gone."""
    row = rows[0]
    cases = label(row) if len(rows) == 1 else counted(len(rows), "case")
    values = {
        "cases": _names(rows) if len(rows) > 1 else None,
        "why": "the fault's minimal script passes on this torch",
        "operator": row["operator"],
        "culprit": row["culprit"],
        "diagnosed": f"on torch {row['diagnosed_torch']}, in {row['diagnosed_run']}",
        "to remove": "these lines, if you added them",
    }
    title = f"{cases}: the workaround can be removed on torch {row['torch_version']}"
    return Facts(title, values, code=_workarounds(rows))


def _names(rows: list[Row]) -> str:
    return ", ".join(limited([*map(label, rows)], _MOST_CASES))


def _location(row: Row) -> dict[str, str | None]:
    if not row["file"]:  # then only this says what went wrong
        return {"symptom": row["symptom"] and first_line(row["symptom"])}
    further = [each for each in row["lines"] if (each["file"], each["line"]) != (row["file"], row["line"])]
    lines = [": ".join(filter(None, [place(each), (each["source"] or "").strip()])) for each in further]
    return {
        "at": place(row),
        "source": (row["source"] or "").strip(),
        "module": row["module"],
        "called from": row["caller_file"] and place({"file": row["caller_file"], "line": row["caller_line"]}),
        "also needs": "\n".join(limited(lines, _MOST_LINES)),
        "confirmed": "yes: the model passes with just this part run eagerly"
        if row["is_confirmed"]
        else "no: the model was not seen to pass with just this part run eagerly",
    }


def _minimal(row: Row, home: Home) -> str:
    size = "" if row["minimal_ops"] is None else f" ({counted(row['minimal_ops'], 'operator')})"
    warning = "\nIt holds values from the model's weights or inputs. Check that you may share them."
    return f"{home.path / row['minimal']}{size}{warning if row['needs_values'] else ''}"


def _shortfalls(row: Row, home: Home) -> dict[str, str | None]:
    """Return what the diagnosis lacks, and why."""
    steps = ", ".join(_STEPS[step] for step in row["not_reached"] or [])
    has_failed = row["status"] not in ("pass", "inconclusive")
    return {
        "flaky": "the fault did not repeat every time, so it has no location" if row["is_flaky"] else None,
        "note": f"the diagnosis ended with {row['status']}: {row['detail'] or ''}" if has_failed else row["detail"],
        "not reached": steps and f"{steps}. If the time ran out, raise diagnose.budget in the config.",
        "log": str(home.path / row["log"]) if row["log"] and row["status"] != "pass" else None,
    }


def _workaround_effect(row: Row) -> str:
    if row["model"].startswith(FAULT_PREFIX):
        return "the program passes the accuracy check with the lines below"
    # No model file can hold lines that belong between two calls or two runs, and so they are not timed either.
    if not row["workaround_file"] and row["speedup"] is None and row["culprit"] != CUDA_GRAPHS:
        return "the call is right when it is compiled afresh, which the lines below bring about"
    text = "the model passes the accuracy check with the lines below"
    if row["speedup"] is None:
        return text
    before = f"; without them it was {row['speedup'] / row['speedup_kept']:.2f}x" if row["speedup_kept"] else ""
    return f"{text}\nits speedup over eager is then {row['speedup']:.2f}x{before}"


def _workarounds(rows: list[Row]) -> Code | None:
    """Return the lines to paste. If they are not the same for all cases, a comment says which are for which."""
    by_text = grouped([row for row in rows if row["workaround"]], "workaround")
    if not by_text:
        return None
    if len(by_text.get(rows[0]["workaround"], [])) == len(rows):
        return Code(rows[0]["workaround"].rstrip(), "python")
    parts = [f"# For {printable(_names(cases))}:\n{text.rstrip()}" for text, cases in by_text.items()]
    if (left_out := len(parts) - _MOST_WORKAROUNDS) > 0:
        parts[_MOST_WORKAROUNDS:] = [f"# The view `diagnoses` has {counted(left_out, 'more workaround')}."]
    return Code("\n\n".join(parts), "python")
