"""Pass rates and mean speedups, and how they compare with the run before."""

from compilewatch.report.document import Block, Section, Table
from compilewatch.report.night import Night
from compilewatch.store.select import Row

_RATIOS = {
    "speedup": "speedup_ratio",
    "compiled time": "compiled_ms_ratio",
    "compile time": "cold_compile_ratio",
    "peak memory": "peak_memory_ratio",
}


def sections(night: Night) -> list[Section]:
    if not night.summary:
        return []
    blocks: list[Block] = [Table.of([_total(row) for row in night.summary])]
    if compared := [row for row in night.comparison if any(row[column] for column in _RATIOS.values())]:
        blocks.append(f"Against {night.previous_run}, as geometric means over the cases that both runs measured:")
        blocks.append(Table.of([_change(row) for row in compared]))
    return [Section("Totals", blocks)]


def _total(row: Row) -> Row:
    return {
        **{key: row[key] for key in ("suite", "mode", "dtype", "variant", "planned", "passed")},
        "skipped": row["skipped"] or None,
        "pass rate": f"{row['pass_rate']:.1%}",
        "mean speedup": row["geomean_speedup"] and f"{row['geomean_speedup']:.2f}x",
    }


def _change(row: Row) -> Row:
    changes = {name: row[column] and f"{row[column] - 1:+.1%}" for name, column in _RATIOS.items()}
    return {"suite": row["suite"], **changes}
