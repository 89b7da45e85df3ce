"""The table of a run's kernels."""

from collections import Counter

from duckdb import DuckDBPyConnection

from compilewatch.report.document import Block, Section, Table
from compilewatch.store.select import Row, select

_KERNELS = """
    from microbench where run_id = $run
    order by kernel, string_split(shape, 'x')::bigint[], dtype, pattern, backend != 'eager', backend
"""


def sections(database: DuckDBPyConnection, run_id: str) -> list[Section]:
    cases = select(database, _KERNELS, run_id)
    if not cases:
        return []
    blocks: list[Block] = []
    if rows := [_row(case) for case in cases if case["status"] != "skipped"]:
        columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
        blocks.append(Table(columns, [[row[name] for name in columns] for row in rows]))
    if copy := next((case["copy_gb_per_s"] for case in cases if case["copy_gb_per_s"]), None):
        blocks.append(
            f"This machine copies memory at {copy:.1f} GB/s. A shape that fits in cache can be faster than that."
        )
    skips = Counter(case["detail"] for case in cases if case["status"] == "skipped")
    blocks += [f"Skipped {_cases(count)}: {reason}" for reason, count in skips.items()]
    return [Section("Kernels", [*blocks, *_warnings(cases)])]


def _row(case: Row) -> Row:
    low, high = case["speedup_low"], case["speedup_high"]
    return {
        **{name: case[name] for name in ("kernel", "shape", "dtype", "pattern", "backend", "status", "ms")},
        "GB/s": case["gb_per_s"],
        "GFLOP/s": case["gflop_per_s"],
        "speedup": None if case["speedup"] is None else f"{case['speedup']:.2f}x",
        "95% interval": None if low is None or high is None else f"{low:.2f}-{high:.2f}",
        "of copy": None if case["share_of_copy"] is None else f"{case['share_of_copy']:.0%}",
        "in cache": {True: "yes", False: "no", None: None}[case["fits_in_cache"]],
    }


def _warnings(cases: list[Row]) -> list[str]:
    """A busy machine disturbs most cases at once, so that is said once."""
    lines = [
        f"Warning for {case['model']}: {warning}"
        for case in cases
        for warning in (case["warning"] or "").partition("the machine was not quiet")[0].split("; ")
        if warning
    ]
    if disturbed := sum(bool(case["disturbed"]) for case in cases):
        lines.append(f"Warning: the machine was not quiet while timing {_cases(disturbed)}. See the `samples` view.")
    return lines


def _cases(count: int) -> str:
    return f"{count} case{'s' if count > 1 else ''}"
