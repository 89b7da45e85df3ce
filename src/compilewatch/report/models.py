"""The table of a run's models."""

from duckdb import DuckDBPyConnection

from compilewatch.report.document import Section, Table
from compilewatch.report.timings import speedup_cells, warnings
from compilewatch.report.wording import counted, label
from compilewatch.store.select import Row, select

_MODELS = """
    select
        cases.model, cases.mode, cases.dtype, cases.variant,
        coverage.pct_ops, coverage.graphs, coverage.graph_breaks, accuracy.status as accuracy,
        speedups.eager_ms, speedups.compiled_ms, speedups.speedup, speedups.speedup_low, speedups.speedup_high,
        coalesce(speedups.cold_compile_s, cold.seconds) as cold_compile_s, speedups.warm_compile_s,
        cold.disturbed as is_delayed,
        speedups.eager_peak_mb, speedups.compiled_peak_mb,
        concat_ws('; ', accuracy.warning, speedups.warning) as warning
    from (from cases where run_id = $run) as cases
    left join (from coverage where run_id = $run) as coverage using (case_id)
    left join (from accuracy where run_id = $run) as accuracy using (case_id)
    left join (from speedups where run_id = $run) as speedups using (case_id)
    left join (from compilations where run_id = $run and cache = 'cold') as cold using (case_id)
    where cases.case_id in (
        select case_id from raw.planned
        where run_id = $run and stage in ('load', 'coverage', 'accuracy', 'performance')
    )
    order by all
"""


def sections(database: DuckDBPyConnection, run_id: str) -> list[Section]:
    models = select(database, _MODELS, run_id)
    if not models:
        return []
    notes = warnings({label(model): model["warning"] for model in models})
    if delayed := sum(bool(model["is_delayed"]) for model in models):
        notes.append(f"Warning: other programs delayed {counted(delayed, 'cold compile')}. Those times are too high.")
    if any(map(_looks_inconsistent, models)):
        notes.append(
            "A speedup is from calls timed side by side, which cancels the machine's drift. "
            "So it can differ from the ratio of the two times, and is the one to go by."
        )
    return [Section("Models", [Table.of([*map(_row, models)]), *notes])]


def _looks_inconsistent(model: Row) -> bool:
    eager, compiled, speedup = model["eager_ms"], model["compiled_ms"], model["speedup"]
    return bool(eager and compiled and speedup and abs(eager / compiled / speedup - 1) > 0.03)


def _row(model: Row) -> Row:
    return {
        "model": label(model),
        "captured": None if model["pct_ops"] is None else f"{model['pct_ops']:.1%}",
        "graphs": model["graphs"],
        "breaks": model["graph_breaks"],
        "accuracy": model["accuracy"],
        "eager ms": model["eager_ms"],
        "compiled ms": model["compiled_ms"],
        **speedup_cells(model),
        "cold s": model["cold_compile_s"],
        "warm s": model["warm_compile_s"],
        "eager MB": model["eager_peak_mb"],
        "compiled MB": model["compiled_peak_mb"],
    }
