"""The tables of what a run measured: its totals, its models and its kernels."""

from collections import Counter

from compilewatch.contract.names import OPERATORS
from compilewatch.contract.stages import FUZZ
from compilewatch.report.data.results import RunResults
from compilewatch.report.data.run import RunReport
from compilewatch.report.document import Block, table
from compilewatch.report.wording import counted, label
from compilewatch.store.select import Row

# Headings, and their columns of `compare_summary`.
_RATIOS = {
    "speedup": "speedup_ratio",
    "compiled time": "compiled_ms_ratio",
    "compile time": "cold_compile_ratio",
    "peak memory": "peak_memory_ratio",
}
_NOTICEABLE_MISMATCH = 0.03  # between a speedup and the ratio of the two times beside it


def totals(report: RunReport) -> list[Block]:
    """Return pass rates and mean speedups, and how they changed since the previous run."""
    blocks = table([_total_row(row) for row in report.summary])
    changes = [
        {"suite": row["suite"], **{name: row[column] and f"{row[column] - 1:+.1%}" for name, column in _RATIOS.items()}}
        for row in report.suite_changes
        if any(row[column] for column in _RATIOS.values())
    ]
    introduction = f"Against {report.previous_run}, as geometric means over the cases that both runs measured:"
    return [*blocks, introduction, *table(changes)] if changes else blocks


def models(results: RunResults) -> list[Block]:
    """Return the table of models, and its warnings."""
    # These suites have sections of their own. An operator that was named as a model has been through every stage.
    rows = [row for row in results.models if row["suite"] not in (OPERATORS, FUZZ) or row["graphs"] is not None]
    blocks = [*table([_model_row(row) for row in rows]), *_reuse_notes(rows), *_warnings(results, rows)]
    if delayed := sum(bool(row["compile_disturbed"]) for row in rows):
        blocks.append(f"Warning: other programs delayed {counted(delayed, 'cold compile')}. Those times are too high.")
    if any(map(_looks_inconsistent, rows)):
        blocks.append(
            "A speedup is measured from calls timed side by side, which cancels the machine's drift. "
            "So it can differ from the ratio of the two times, and is the more reliable figure."
        )
    return blocks


def kernels(results: RunResults) -> list[Block]:
    """Return the table of kernels, and its notes and warnings."""
    rows = results.kernels
    blocks = table([_kernel_row(row) for row in rows if row["status"] != "skipped"])
    if speed := next((row["copy_gb_per_s"] for row in rows if row["copy_gb_per_s"]), None):
        blocks.append(f"This machine copies memory at {speed:.1f} GB/s. A shape that fits in cache can be faster.")
    skips = Counter(row["detail"] for row in rows if row["status"] == "skipped")
    blocks += [f"Skipped {counted(count, 'case')}: {reason}" for reason, count in skips.items()]
    return [*blocks, *_warnings(results, rows)]


def _total_row(row: Row) -> Row:
    return {
        **{key: row[key] for key in ("suite", "mode", "dtype", "variant", "planned", "passed")},
        "skipped": row["skipped"] or None,
        "pass rate": f"{row['pass_rate']:.1%}",
        "mean speedup": row["geomean_speedup"] and f"{row['geomean_speedup']:.2f}x",
    }


def _model_row(row: Row) -> Row:
    return {
        "model": label(row),
        "captured": None if row["pct_ops"] is None else f"{row['pct_ops']:.1%}",
        "graphs": row["graphs"],
        "breaks": row["graph_breaks"],
        "accuracy": row["accuracy"],
        "eager ms": row["eager_ms"],
        "compiled ms": row["compiled_ms"],
        **_speedup_cells(row),
        "cold s": row["cold_compile_s"],
        "warm s": row["warm_compile_s"],
        "eager MB": row["eager_peak_mb"],
        "compiled MB": row["compiled_peak_mb"],
        "reused from": row["reused_from"],
    }


def _reuse_notes(rows: list[Row]) -> list[str]:
    """Say what an incremental run did not measure in full."""
    notes = []
    if reused := sum(bool(row["reused_from"]) for row in rows):
        notes.append(
            f"For {counted(reused, 'unchanged case')}, coverage, accuracy and the cold compile time are reused from "
            "the run that the table names. One step was checked again, and gave the same results."
        )
    if short := sum(bool(row["agrees_with"]) for row in rows):
        notes.append(f"Timing was cut short for {counted(short, 'case')}: it was no slower than the last full timing.")
    return notes


def _kernel_row(row: Row) -> Row:
    return {
        **{name: row[name] for name in ("kernel", "shape", "dtype", "pattern", "backend", "status", "ms")},
        "GB/s": row["gb_per_s"],
        "GFLOP/s": row["gflop_per_s"],
        **_speedup_cells(row),
        "of copy": None if row["share_of_copy"] is None else f"{row['share_of_copy']:.0%}",
        "in cache": {True: "yes", False: "no", None: None}[row["fits_in_cache"]],
    }


def _speedup_cells(row: Row) -> Row:
    low, high = row["speedup_low"], row["speedup_high"]
    return {
        "speedup": None if row["speedup"] is None else f"{row['speedup']:.2f}x",
        "95% interval": None if low is None or high is None else f"{low:.2f}-{high:.2f}",
    }


def _looks_inconsistent(row: Row) -> bool:
    eager, compiled, speedup = row["eager_ms"], row["compiled_ms"], row["speedup"]
    return bool(eager and compiled and speedup and abs(eager / compiled / speedup - 1) > _NOTICEABLE_MISMATCH)


def _warnings(results: RunResults, rows: list[Row]) -> list[str]:
    """Return one line per warning. A busy machine disturbs most cases at once, so those warnings share a line."""
    reasons = {row["case_id"]: row["reason"] for row in results.disturbances}
    lines, disturbed = [], 0
    for row in rows:
        text, reason = row["warning"] or "", reasons.get(row["case_id"])
        if reason and text.endswith(reason):  # a case's last warning quotes its disturbed samples
            text, disturbed = text.removesuffix(reason).rpartition("; ")[0], disturbed + 1
        lines += [f"Warning for {label(row)}: {warning}" for warning in text.split("; ") if warning]
    summary = f"Warning: the machine was not quiet while timing {counted(disturbed, 'case')}. See the `samples` view."
    return [*lines, summary] if disturbed else lines
