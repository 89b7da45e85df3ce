"""What was seen in the user's own programs: their compiled functions, and each finding with its cure."""

import shlex

from compilewatch.contract.home import Home
from compilewatch.report.data.results import RunResults
from compilewatch.report.document import Block, Facts, table
from compilewatch.report.rows import grouped
from compilewatch.report.wording import counted
from compilewatch.store.select import Row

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
_MOST_FINDINGS = 12  # of one kind, for one program
_STALE_GUARD = "If the saved call passes, a guard is stale: Python state changed, and the function did not recompile."


def blocks(results: RunResults, home: Home) -> list[Block]:
    return [block for blocks in blocks_by_case(results, home).values() for block in blocks]


def blocks_by_case(results: RunResults, home: Home) -> dict[str, list[Block]]:
    functions, findings = (grouped(rows, "case_id") for rows in (results.program_functions, results.program_findings))
    unchecked = {row["case_id"] for row in results.unchecked_on_purpose}
    by_case: dict[str, list[Block]] = {}
    for program in results.programs:
        found = by_case[program["case_id"]] = []
        called = [row for row in functions.get(program["case_id"], []) if row["calls"]]
        found += [_summary(program, program["case_id"] in unchecked), *table([_function_row(row) for row in called])]
        by_kind = grouped(findings.get(program["case_id"], []), "kind")
        for kind in (kind for kind in _TITLES if kind in by_kind):
            found += [_finding(rows, home) for rows in _alike(by_kind[kind])[:_MOST_FINDINGS]]
            if (left_out := len(_alike(by_kind[kind])) - _MOST_FINDINGS) > 0:
                found.append(f"The view `program_findings` has {left_out} more of the kind {kind}.")
    return by_case


def _summary(program: Row, is_unchecked_on_purpose: bool) -> Facts:
    calls = program["compiled_calls"] and f"{program['compiled_calls']} compiled, {program['checked_calls']} checked"
    seconds = program["seconds"] and "{seconds:.1f} s, of which {compile_s:.1f} compiling and {checking_s:.1f} checking"
    facts = {"command": program["command"], "calls": calls or None, "time": seconds and seconds.format_map(program)}
    note = program["detail"] if program["status"] == "pass" else None  # the others are under "Did not pass"
    note = "checking was turned off, so its results may be right or wrong" if is_unchecked_on_purpose else note
    return Facts(f"{program['model']}: {program['status']}", {**facts, "note": note})


def _function_row(row: Row) -> Row:
    last = row["last_compile_call"] and f"call {row['last_compile_call']}, at {row['last_compile_at_s']:.0f} s"
    return {
        "function": row["function"],
        "rank": row["rank"],
        "calls": row["calls"],
        "checked": row["checked_calls"],
        "gradients": row["checked_gradients"] or None,
        "wrong": row["wrong_calls"] or None,
        "eager": row["eager_calls"] or None,
        "breaks": row["graph_breaks"],
        "recompiles": row["recompiles"],
        "compile s": row["compile_s"],
        "last compile": last,
        "cache hits": f"{row['cache_hits']} of {row['cache_hits'] + row['cache_misses']}",
    }


def _alike(rows: list[Row]) -> list[list[Row]]:
    """Group the recompiles that have one place and one cure, such as those of a number that changes every call."""
    groups: dict[object, list[Row]] = {}
    for row in rows:
        what = row["cure"] if row["kind"] == "recompile" and row["cure"] else row["detail"]
        groups.setdefault((row["function"], row["file"], row["line"], what), []).append(row)
    return list(groups.values())


def _finding(rows: list[Row], home: Home) -> Facts:
    row, ranks = rows[0], sorted({str(each["rank"]) for each in rows if each["rank"] is not None})
    count = sum(each["count"] for each in rows if each["rank"] == row["rank"])
    words = [
        _TITLES[row["kind"]],
        row["function"] and f" in {row['function']}",
        row["call"] and f", {'first in ' if count > 1 else ''}call {row['call']}",
        f", on rank {' and '.join(ranks)}" if ranks else None,
        f" ({counted(count, 'time')})" if count > 1 else None,
    ]
    facts = {"at": row["file"] and f"{row['file']}:{row['line']}", "detail": row["detail"], "cure": row["cure"]}
    command = None
    if row["saved_case"]:
        file = home.path / row["saved_case"]
        facts |= {"saved": str(file), "note": _STALE_GUARD if row["kind"] == "mismatch" and row["call"] > 1 else None}
        config = str(file.with_name("compilewatch.toml"))
        facts["to diagnose"] = shlex.join(["compilewatch", "diagnose", config])
        command = shlex.join(["compilewatch", "run", config])
    return Facts("".join(filter(None, words)), facts, command)
