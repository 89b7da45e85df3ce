"""The sections that give time by source line: a profile, and the causes of a slowdown."""

from collections.abc import Iterator
from pathlib import PurePath

from compilewatch.contract.home import Home
from compilewatch.contract.profiles import SAME_CODE
from compilewatch.report.data.experiments import ExperimentReport
from compilewatch.report.data.results import RunResults
from compilewatch.report.document import Block, CodePair, Facts, table
from compilewatch.report.rows import cell, grouped
from compilewatch.report.wording import label, place
from compilewatch.store.select import Row

_MOST_LINES = 12
_MOST_CAUSES = 3
_BYSTANDER = "this is probably noise, or a side effect of the change above, such as a colder cache"
_LONGEST_TEXT = 70
_LEAST_SHARE = 0.01  # of the compiled step, for a line to be named as one where compiling wins or loses


def time_by_line(results: RunResults, home: Home) -> list[Block]:
    lines, blocks = grouped(results.line_times, "case_id"), list[Block]()
    for profile in results.profiles:
        rows = lines[profile["case_id"]]
        shown = [row for row in rows if row["file"]][:_MOST_LINES]
        others = [row for row in rows if row["file"] and row not in shown]
        cells = [_cells(row) for row in (*shown, *(each for each in rows if not each["file"]))]
        if others:
            sums = {key: sum(row[key] for row in others) for key in ("eager_ms", "compiled_ms")}
            rest = {"file": None, "kind": f"{len(others)} more lines", "text": None, "kernels": None, **sums}
            cells.insert(len(shown), _cells(rest))
        blocks += [profile_facts(profile, rows, home), *table(cells)]
    return blocks


def profile_facts(profile: Row, lines: list[Row], home: Home) -> Facts:
    def saved(row: Row) -> float:
        return float(row["eager_ms"] - row["compiled_ms"])

    notable = sorted(
        (r for r in lines if r["file"] and abs(saved(r)) > _LEAST_SHARE * profile["compiled_ms"]), key=saved
    )
    wins = [f"{_short_place(row)}: {saved(row):.3g} ms less" for row in notable[::-1] if saved(row) > 0]
    losses = [f"{_short_place(row)}: {-saved(row):.3g} ms more" for row in notable if saved(row) < 0]
    breaks = [f"{_short_place(row)}: {row['break_ms']:.3g} ms until the next graph" for row in lines if row["break_ms"]]
    values = {
        "compiling wins": "\n".join(wins[:_MOST_CAUSES]),
        "compiling loses": "\n".join(losses[:_MOST_CAUSES]),
        "graph breaks": "\n".join(breaks[:_MOST_LINES]),
        "warning": profile["warning"],
        "trace for Perfetto": str(home.path / profile["trace"]),
    }
    step = f"{cell(profile['eager_ms'])} ms eager, {cell(profile['compiled_ms'])} ms compiled"
    return Facts(f"{label(profile)}: {step}", values)


def causes(report: ExperimentReport) -> list[Block]:
    """Return, for each case that was explained, the lines that take more time or memory, and the slower phases."""
    blocks = [block for case in report.causes.explained for block in _case_causes(report, case)]
    for row in report.with_verdict("worse"):
        if row["metric"] in ("cold_compile_s", "warm_compile_s"):
            cache = row["metric"].partition("_")[0]
            phases = grouped(report.causes.compile_time, "case_id", "cache").get((row["case_id"], cache), [])
            values = {each["phase"]: f"{each['base_s']:.3g} s to {each['head_s']:.3g} s" for each in phases}
            blocks += [Facts(f"{label(row)}: {cache} compile time, by phase", values)] if values else []
    return blocks


def cause_lines(rows: list[Row]) -> str:
    """Return a line for each of the largest rows of `slowdown_causes`."""
    return "\n".join(f"{_where(row)}: {_slower(row)}{_what_changed(row)}" for row in rows[:_MOST_CAUSES])


def _case_causes(report: ExperimentReport, case: Row) -> Iterator[Block]:
    def of_case(rows: list[Row]) -> list[Row]:
        return [row for row in rows if row["case_id"] == case["case_id"]]

    worse = {row["metric"] for row in of_case(report.with_verdict("worse"))}
    slower = of_case(report.causes.time)[:_MOST_CAUSES] if worse != {"compiled_peak_mb"} else []
    if slower and not worse:
        yield f"{label(case)} was not shown to be slower, so these differences may be noise."
    for row in slower:
        values = {"line": row["file"] and row["text"], "time": _slower(row), "changed": row["what_changed"]}
        is_bystander = row["what_changed"] == SAME_CODE and slower[0]["what_changed"] != SAME_CODE
        yield Facts(f"{label(case)}: {_where(row)}", {**values, "note": _BYSTANDER if is_bystander else None})
        if row is slower[0] and row["head_code"] and row["head_code"] != row["base_code"]:
            yield CodePair(row["base_code"] or "", row["head_code"])
    if "compiled_peak_mb" in worse and (larger := of_case(report.causes.memory)[:_MOST_CAUSES]):
        values = {
            _where(row): f"{row['base_mb']:.3g} MB to {row['head_mb']:.3g} MB{_what_changed(row)}" for row in larger
        }
        yield Facts(f"{label(case)}: alive at the peak of memory", values)
    if case["detail"]:
        yield Facts(f"{label(case)}: limits of this explanation", {"note": case["detail"].replace("; ", "\n")})


def _cells(row: Row) -> dict[str, object]:
    text = (row["text"] or "").strip()
    return {
        "line": _short_place(row) if row["file"] else row["kind"],
        "eager ms": round(row["eager_ms"], 3),
        "compiled ms": round(row["compiled_ms"], 3),
        "kernels": row["kernels"] or None,
        "source": text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}...",
    }


def _short_place(row: Row) -> str:
    return f"{PurePath(row['file']).name}:{row['line']}"


def _where(row: Row) -> str:
    return place(row) if row["file"] else str(row["text"])


def _slower(row: Row) -> str:
    return f"{row['base_ms']:.3g} ms to {row['head_ms']:.3g} ms, {row['share']:.0%} of the extra time"


def _what_changed(row: Row) -> str:
    return f" ({row['what_changed']})" if row["what_changed"] else ""
