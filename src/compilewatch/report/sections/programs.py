"""What was seen in the user's own programs: their compiled functions, and each finding with its cure."""

import shlex
from collections import Counter

from compilewatch.contract.home import Home
from compilewatch.report.data.results import RunResults
from compilewatch.report.document import Block, Facts, table
from compilewatch.report.rows import cell, grouped
from compilewatch.report.wording import counted
from compilewatch.store.select import Row
from compilewatch.watching.cures import asks_nothing

_TITLES = {
    "mismatch": "Wrong result",
    "error": "The compiler failed",
    "recompile_limit": "Recompile limit",
    "eager_fallback": "Ran eagerly",
    "skipped_frame": "Left to eager",
    "recompile": "Recompile",
    "graph_break": "Graph break",
    "unchecked": "Not checked",
    "own_fault": "compilewatch itself failed",
}
# The kinds in one entry are mixed, with the costliest finding first.
_ORDER = (
    *(["mismatch"], ["error"], ["recompile_limit", "eager_fallback"]),
    *(["skipped_frame", "recompile", "graph_break"], ["unchecked"], ["own_fault"]),
)
_MOST_FINDINGS = 12  # for one entry of `_ORDER`, and one program
_SAVED_CALL_HOLDS = "the call's code or graph, its inputs and weights, and torch's settings. Only you can read it."


def verdict_parts(results: RunResults) -> list[str]:
    """Return how a run's one program ended, and whether most of its calls ran eagerly."""
    [program] = results.programs
    calls, eager = program["compiled_calls"] or 0, program["eager_fallbacks"] or 0
    parts = [_ending(program, results)]
    if 2 * eager > calls:
        parts.append(f"{eager} of its {counted(calls, 'call')} ran eagerly")
    return parts


def only_program(results: RunResults, run: Row, home: Home) -> list[Block]:
    """Return the blocks that follow `verdict_parts`. They do not repeat it."""
    [program] = results.programs
    facts, page = _facts(program, results), home.report(run["run_id"])
    if program["status"] != "pass":
        facts["note"] = (facts["note"] or "").partition("\n")[2]
    torch = run["torch_version"] and f"torch {run['torch_version']} on {run['device']}"
    facts["run id"] = ", with ".join(filter(None, [run["run_id"], torch]))
    facts["report"] = str(page) if page.exists() else None
    return [Facts(None, facts), *_details(program, results, home)]


def blocks(results: RunResults, home: Home) -> list[Block]:
    return [block for blocks in blocks_by_case(results, home).values() for block in blocks]


def blocks_by_case(results: RunResults, home: Home) -> dict[str, list[Block]]:
    return {
        program["case_id"]: [
            Facts(f"{program['model']}: {program['status']}", _facts(program, results)),
            *_details(program, results, home),
        ]
        for program in results.programs
    }


def _rows_of(program: Row, rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["case_id"] == program["case_id"]]


def _first_fault(program: Row, results: RunResults) -> Row | None:
    """Return the finding that gave the program its status, if one did."""
    return next((row for row in _rows_of(program, results.program_findings) if row["kind"] == program["status"]), None)


def _ending(program: Row, results: RunResults) -> str:
    start = f"{program['model']}: {program['status']}"
    if fault := _first_fault(program, results):
        return f"{start} in {fault['function']}"
    if program["status"] == "pass":
        return start
    reason = (_note(program, results) or "").partition("\n")[0]
    return f"{start}: {reason.removesuffix('. Its last output:')}" if reason else start


def _note(program: Row, results: RunResults) -> str | None:
    if _rows_of(program, results.unchecked_on_purpose):
        return "checking was turned off, so its results may be right or wrong"
    return None if _first_fault(program, results) else program["detail"]  # a fault has an entry of its own


def _facts(program: Row, results: RunResults) -> dict[str, str | None]:
    calls = program["compiled_calls"] and f"{program['compiled_calls']} compiled, {program['checked_calls']} checked"
    if program["eager_fallbacks"]:
        calls += f", {program['eager_fallbacks']} ran eagerly"
    seconds = program["seconds"] and "{seconds:.1f} s, of which {compile_s:.1f} compiling and {checking_s:.1f} checking"
    return {
        "command": program["command"],
        "calls": calls or None,
        "time": seconds and seconds.format_map(program),
        "step": program["step_ms"] and f"{cell(program['step_ms'])} ms",
        "note": _note(program, results),
    }


def _details(program: Row, results: RunResults, home: Home) -> list[Block]:
    """Return the table of a program's functions, and its findings."""
    functions = [row for row in _rows_of(program, results.program_functions) if row["calls"]]
    by_kind = grouped(_rows_of(program, results.program_findings), "kind")
    found = table([_function_row(row) for row in functions if not row["called_by"]])
    found += table([_target_row(row, by_kind.get("error", [])) for row in functions if row["called_by"]])
    for kinds in _ORDER:
        groups = sorted((rows for kind in kinds for rows in _alike(by_kind.get(kind, []))), key=_urgency)
        found += [_finding(rows, home) for rows in groups[:_MOST_FINDINGS]]
        for kind, left_out in Counter(rows[0]["kind"] for rows in groups[_MOST_FINDINGS:]).items():
            found.append(f"The view `program_findings` has {left_out} more of the kind {kind}.")
    return found


def _urgency(rows: list[Row]) -> tuple[bool, float]:
    return asks_nothing(rows[0]["cure"] or ""), -_seconds(rows)


def _seconds(rows: list[Row]) -> float:
    return float(sum(each["seconds"] or 0 for each in rows if each["rank"] == rows[0]["rank"]))


def _target_row(row: Row, errors: list[Row]) -> Row:
    """Return the row of a function that the program runs eagerly, and that `--compile` has compiled."""
    results = {
        "wrong": row["wrong_calls"],
        "fails": any((each["function"], each["file"]) == (row["function"], row["file"]) for each in errors),
        "right": row["checked_calls"],
        "not captured": row["eager_calls"],
        "not checked": True,
    }
    return {
        "function": row["function"],
        "rank": row["rank"],
        "when compiled": next(result for result, holds in results.items() if holds),
        "calls": row["calls"],
        "checked": row["checked_calls"],
        "gradients": row["checked_gradients"],
        "breaks": row["graph_breaks"],
        "called by": row["called_by"],
    }


def _function_row(row: Row) -> Row:
    last = row["last_compile_call"] and f"call {row['last_compile_call']}, at {row['last_compile_at_s']:.0f} s"
    return {
        "function": row["function"],
        "rank": row["rank"],
        "calls": row["calls"],
        "checked": row["checked_calls"],
        "gradients": row["checked_gradients"],
        "wrong": row["wrong_calls"] or None,
        "eager": row["eager_calls"] or None,
        "breaks": row["graph_breaks"],
        "recompiles": row["recompiles"],
        "eager ms": row["eager_ms"],
        "compiled ms": row["compiled_ms"],
        "speedup": row["speedup"] and round(row["speedup"], 2),
        "compile s": row["compile_s"],
        "last compile": last,
        "cache hits": f"{row['cache_hits']} of {row['cache_hits'] + row['cache_misses']}",
    }


def _alike(rows: list[Row]) -> list[list[Row]]:
    """Group a function's wrong results, which have one cause as a rule, and the recompiles with one place and cure."""
    groups: dict[object, list[Row]] = {}
    for row in rows:
        is_one_cause = row["kind"] == "recompile" and row["cure"] and not asks_nothing(row["cure"])
        what = row["cure"] if is_one_cause else row["detail"]
        what = None if row["kind"] == "mismatch" else what
        groups.setdefault((row["function"], row["file"], row["line"], what), []).append(row)
    return list(groups.values())


def _finding(rows: list[Row], home: Home) -> Facts:
    row, ranks = rows[0], sorted({str(each["rank"]) for each in rows if each["rank"] is not None})
    count = sum(each["count"] for each in rows if each["rank"] == row["rank"])
    others = 0
    if row["kind"] == "mismatch":
        count, others = 1, count - 1
    words = [
        _TITLES[row["kind"]],
        row["function"] and f" in {row['function']}",
        row["call"] and f", {'first in ' if count > 1 else ''}call {row['call']}",
        f", on rank {' and '.join(ranks)}" if ranks else None,
        f" ({counted(count, 'time')})" if count > 1 else None,
    ]
    facts = {"at": row["file"] and f"{row['file']}:{row['line']}", "detail": row["detail"]}
    facts |= {"cost": f"{_seconds(rows):.2f} s" if _seconds(rows) else None, "cure": row["cure"]}
    if others:
        facts["also"] = f"{counted(others, 'other wrong value')}, in the view `program_findings`"
    command = None
    if saved := next((each["saved_case"] for each in rows if each["saved_case"]), None):
        file = home.path / saved
        facts |= {"saved": str(file), "it holds": _SAVED_CALL_HOLDS}
        config = str(file.with_name("compilewatch.toml"))
        facts["to diagnose"] = shlex.join(["compilewatch", "diagnose", config])
        command = shlex.join(["compilewatch", "run", config])
    return Facts("".join(filter(None, words)), facts, command)
