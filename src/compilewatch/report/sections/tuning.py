"""The section of the tune stage: what to change, and what was tried."""

from compilewatch.contract.tuning import NOT_COMPILED, SAVED_CACHE
from compilewatch.report.document import Block, Code, Facts, table
from compilewatch.report.rows import grouped
from compilewatch.report.wording import first_line, label
from compilewatch.store.select import Row

_WORTH_SAVING = 0.9  # of the time without a saved cache


def tuning_blocks(rows: list[Row]) -> list[Block]:
    """Return the advice and the table of candidates, for each case in these rows of `tunings`."""
    blocks: list[Block] = []
    for own in grouped(rows, "case_id").values():
        is_program = not own[0]["variant_table"]
        blocks += [*(_program_advice(own) if is_program else _advice(own)), *table([*map(_cells, own)])]
    return blocks


def _program_advice(rows: list[Row]) -> list[Block]:
    [chosen] = [row for row in rows if row["chosen"]]
    by_name = {row["candidate"]: row for row in rows if row["total_s"]}
    saved, eager = by_name.get(SAVED_CACHE), by_name.get(NOT_COMPILED)
    answer = "no change that was tried makes it faster"
    if chosen["number"] > 1:
        answer = f"{chosen['candidate']} takes {chosen['total_s']:.3g} s in place of {rows[0]['total_s']:.3g} s"
    is_too_short = eager and chosen["total_s"] and eager["total_s"] < chosen["total_s"]
    values = {
        "note": f"a run of this length is quickest without the compiler, at {eager['total_s']:.3g} s"
        if eager and is_too_short
        else None,
        "not tried": _not_tried(rows),
    }
    advice = [
        Facts(f"{label(chosen)}: {answer}", values, code=Code(chosen["code"], "python") if chosen["code"] else None)
    ]
    if saved and chosen["total_s"] and saved["total_s"] < _WORTH_SAVING * chosen["total_s"]:
        advice.append(
            Facts(f"Later runs take {saved['total_s']:.3g} s {SAVED_CACHE}", {}, code=Code(saved["code"], "python"))
        )
    return [*advice]


def _not_tried(rows: list[Row]) -> str | None:
    unreached = [row["candidate"] for row in rows if row["status"] == "skipped"]
    return f"{'; '.join(unreached)}. Give a larger --budget." if unreached else None


def _advice(rows: list[Row]) -> list[Block]:
    [chosen] = [row for row in rows if row["chosen"]]
    is_own = chosen["number"] == 1
    answer = f"{chosen['candidate']} is {chosen['gain']:.2f} times as fast as {rows[0]['candidate']}"
    if is_own:
        tried = any(row["speedup"] for row in rows[1:])
        answer = f"{chosen['candidate']} is as good as any that was tried" if tried else "nothing else could be timed"
    pays_off = chosen["pays_off_after"] and f"after {chosen['pays_off_after']:,} steps"
    values = {
        "over eager": _speedup(chosen),
        "pays off": pays_off if (chosen["speedup_low"] or 0) > 1 else "perhaps never: it was not shown to beat eager",
        "not tried": _not_tried(rows),
    }
    facts = Facts(f"{label(chosen)}: {answer}", values, code=Code(chosen["code"], "python"))
    return [facts] if is_own else [facts, Facts(None, {}, code=Code(chosen["variant_table"], "toml"))]


def _cells(row: Row) -> dict[str, object]:
    return {
        "candidate": row["candidate"],
        "status": row["status"],
        "speedup": _speedup(row),
        "in all s": row["total_s"] and round(row["total_s"], 2),
        "gain": row["total_gain"] and round(row["total_gain"], 2),
        "processes": row["processes"] or None,
        "compile s": row["cold_compile_s"] and round(row["cold_compile_s"], 1),
        "detail": "chosen" if row["chosen"] else first_line(row["detail"]),
    }


def _speedup(row: Row) -> str | None:
    return "{speedup:.2f} ({speedup_low:.2f} to {speedup_high:.2f})".format_map(row) if row["speedup_low"] else None
