"""The table of a run's kernels."""

from collections import Counter

from duckdb import DuckDBPyConnection

from compilewatch.report.document import Block, Section, Table
from compilewatch.report.timings import speedup_cells, warnings
from compilewatch.report.wording import counted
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
        blocks.append(Table.of(rows))
    if copy := next((case["copy_gb_per_s"] for case in cases if case["copy_gb_per_s"]), None):
        blocks.append(
            f"This machine copies memory at {copy:.1f} GB/s. A shape that fits in cache can be faster than that."
        )
    skips = Counter(case["detail"] for case in cases if case["status"] == "skipped")
    blocks += [f"Skipped {counted(count, 'case')}: {reason}" for reason, count in skips.items()]
    return [Section("Kernels", [*blocks, *warnings({case["model"]: case["warning"] for case in cases})])]


def _row(case: Row) -> Row:
    return {
        **{name: case[name] for name in ("kernel", "shape", "dtype", "pattern", "backend", "status", "ms")},
        "GB/s": case["gb_per_s"],
        "GFLOP/s": case["gflop_per_s"],
        **speedup_cells(case),
        "of copy": None if case["share_of_copy"] is None else f"{case['share_of_copy']:.0%}",
        "in cache": {True: "yes", False: "no", None: None}[case["fits_in_cache"]],
    }
