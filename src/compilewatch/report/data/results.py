"""Read what one run measured."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from duckdb import DuckDBPyConnection

from compilewatch.contract.caches import Scenario
from compilewatch.contract.names import INTERPRETER_LIMITS, OPERATORS, TRITON_INTERPRETER
from compilewatch.contract.workloads import GENERATE, TRAIN_LOOP
from compilewatch.store.select import Row, select

# The programs that ran compiled code as they should, and are `inconclusive` only because no check was asked for.
_UNCHECKED_ON_PURPOSE = """
    select case_id from staging.planned_results where run_id = $run and status = 'inconclusive' and is_excused
"""
_COSTLIEST_FIRST = "seconds desc nulls last, count desc, file, line, reason, model, mode, dtype, variant"


def _query(sql: str) -> cached_property[list[Row]]:
    return cached_property(lambda results: select(results.database, sql, results.run_id))


@dataclass(frozen=True)
class RunResults:
    """The rows of one run. Each list is queried when it is first used, so the database must still be open then."""

    database: DuckDBPyConnection
    run_id: str

    def view(self, name: str, order: str = "model") -> list[Row]:
        """Return this run's rows of a view."""
        return select(self.database, f"from {name} where run_id = $run order by {order}", self.run_id)

    @cached_property
    def interpreter_note(self) -> str | None:
        """What the cases that ran under Triton's interpreter cannot show, if there are any."""
        configs = [json.loads(row["config"] or "{}") for row in self.view("raw.runs", "run_id")]
        backends = {TRITON_INTERPRETER: TRITON_INTERPRETER}
        for config in configs:
            backends |= {name: each.get("backend") for name, each in config.get("custom_variants", {}).items()}
        variants = {row["variant"] for row in self.models if row["accuracy"] not in (None, "skipped")}
        names = sorted(name for name in variants if backends.get(name) == TRITON_INTERPRETER)
        return f"In {' and '.join(names)}, {INTERPRETER_LIMITS}." if names else None

    @cached_property
    def graph_breaks(self) -> list[Row]:
        return self.view("graph_breaks", _COSTLIEST_FIRST)

    @cached_property
    def recompiles(self) -> list[Row]:
        return self.view("recompiles", _COSTLIEST_FIRST)

    @cached_property
    def skipped_frames(self) -> list[Row]:
        return self.view("skipped_frames", _COSTLIEST_FIRST)

    models = _query("""
        select
            case_id, cases.model, cases.mode, cases.dtype, cases.variant, cases.suite,
            coverage.pct_ops, coverage.graphs, coverage.graph_breaks, accuracy.status as accuracy,
            speedups.eager_ms, speedups.compiled_ms, speedups.speedup, speedups.speedup_low, speedups.speedup_high,
            coalesce(speedups.cold_compile_s, cold.seconds) as cold_compile_s, speedups.warm_compile_s,
            cold.disturbed as compile_disturbed, speedups.eager_peak_mb, speedups.compiled_peak_mb,
            concat_ws('; ', accuracy.warning, speedups.warning) as warning,
            accuracy.reused_from, speedups.agrees_with
        from (from cases where run_id = $run) as cases
        semi join (from case_kinds where run_id = $run and kind = 'model') using (case_id)
        left join (from coverage where run_id = $run) as coverage using (case_id)
        left join (from accuracy where run_id = $run) as accuracy using (case_id)
        left join (from speedups where run_id = $run) as speedups using (case_id)
        left join (from compilations where run_id = $run and cache = 'cold') as cold using (case_id)
        order by cases.model, cases.mode, cases.dtype, cases.variant
    """)

    trajectories = _query("""
        from trajectories where run_id = $run order by model, mode, dtype, variant, length(label), label, step
    """)

    training_loops = _query(f"""
        select
            model, mode, dtype, variant, checked.status,
            case when checked.status = 'mismatch' then checked.call end as parts_at,
            max(step) as steps, arg_min(eager_value, step) as first_loss,
            arg_max_null(eager_value, step) as eager_loss, arg_max_null(compiled_value, step) as compiled_loss,
            arg_max_null(points.error, step) as error, arg_max(noise, step) as noise,
            arg_max(memory_mb, step) as memory_mb, max(step) filter (compiles > 0) as last_compile
        from (from trajectories where run_id = $run and mode = '{TRAIN_LOOP}') as points
        inner join (select case_id, status, call from accuracy where run_id = $run) as checked using (case_id)
        group by all
        order by model, dtype, variant
    """)

    generation = _query(f"""
        select
            cases.model, cases.mode, cases.dtype, cases.variant, recompiles_per_length,
            first_token_ms, eager_first_token_ms, tokens_per_s, eager_tokens_per_s
        from (from cases where run_id = $run and mode = '{GENERATE}') as cases
        left join (from raw.coverage where run_id = $run) using (case_id)
        left join (from raw.performance where run_id = $run) using (case_id)
        where coalesce(recompiles_per_length, first_token_ms) is not null
        order by all
    """)

    quantization = _query("""
        from accuracy where run_id = $run and quantized_share is not null order by model, mode, dtype, variant
    """)

    cache_checks = _query(f"""
        from cache_checks where run_id = $run
        order by model, mode, dtype, variant, list_position({list(get_args(Scenario))}, scenario)
    """)

    profiles = _query("from profiles where run_id = $run and status = 'pass' order by model, mode, dtype, variant")
    line_times = _query("""
        from line_times where run_id = $run order by model, mode, dtype, variant, compiled_ms desc, file, line, kind
    """)
    tunings = _query("from tunings where run_id = $run order by model, mode, dtype, variant, number")

    kernels = _query("""
        from microbench where run_id = $run
        order by kernel, string_split(shape, 'x')::bigint[], dtype, pattern, backend != 'eager', backend
    """)

    # `has_history` is true if this run and an earlier one of its track both have a verdict on the cell.
    exporter_cells = _query("""
        select cells.*, changes.change, changes.previous_run, changes.previous_error_step,
            cells.success is not null and cells.model in (
                select past.model
                from exporters as past
                inner join raw.runs as earlier using (run_id)
                inner join (from raw.runs where run_id = $run) as this
                    on (earlier.track, earlier.device) = (this.track, this.device)
                where past.success is not null and earlier.ordered_at < this.ordered_at
            ) as has_history
        from (from exporters where run_id = $run) as cells
        left join (from exporter_changes where run_id = $run) as changes using (case_id)
        order by name, dynamic
    """)

    operators = _query(f"""
        from results where run_id = $run and stage = 'accuracy' and suite = '{OPERATORS}'
        order by model, mode, dtype, variant
    """)
    campaigns = _query("from campaigns where run_id = $run order by variant")
    kept_faults = _query("""
        select
            checked.*, found.subject, diagnoses.culprit, diagnoses.minimal,
            case
                when checked.status = 'pass' then 'fixed'
                when checked.status not in ('mismatch', 'error', 'crash') then 'not decided'
                when found.is_new then 'new'
                else 'still there'
            end as state
        from (from accuracy where run_id = $run) as checked
        inner join (
            select case_id, any_value(subject) as subject, bool_or(run_id = $run) as is_new from raw.faults group by all
        ) as found using (case_id)
        left join (from diagnoses where run_id = $run) as diagnoses using (case_id)
        order by list_position(['new', 'still there', 'not decided'], state), checked.status, subject, checked.model
    """)

    @cached_property
    def diagnosed_faults(self) -> set[str]:
        """The ids of the generated programs that have a minimal script, which says more than their failure does."""
        return {row["case_id"] for row in self.kept_faults if row["minimal"]}

    programs = _query("from programs where run_id = $run order by model")
    unchecked_on_purpose = _query(_UNCHECKED_ON_PURPOSE)
    program_functions = _query("from program_functions where run_id = $run order by file, line, function, rank")
    program_findings = _query("from program_findings where run_id = $run order by call, rank, file, line, detail")

    # A failure is listed once, and not again for the stages that it blocked. Exporter cells and diagnoses have
    # their own sections.
    failures = _query(f"""
        select results.*, checked.blame, checked.repro
        from results
        left join (from raw.accuracy where run_id = $run) as checked using (run_id, stage, case_id)
        where results.run_id = $run and status != 'pass' and blocked_by is null
            and stage not in ('exporters', 'diagnose') and not (stage = 'microbench' and status = 'skipped')
            and case_id not in ({_UNCHECKED_ON_PURPOSE})
        order by status = 'skipped', model nulls first, mode, dtype, variant, stage
    """)

    # One row per planned stage and case. The status is `missing` if it has no result.
    planned = _query("""
        select
            planned.stage, cases.model, cases.mode, cases.dtype, cases.variant,
            planned.status, planned.detail, planned.seconds, planned.blocked_by, planned.is_excused, case_id
        from (from staging.planned_results where run_id = $run) as planned
        left join (from cases where run_id = $run) as cases using (case_id)
        order by all
    """)

    @cached_property
    def failing_cases(self) -> set[str]:
        """The ids of the cases that did not pass, other than those that the user chose to skip or not to check."""
        failing = [row for row in self.planned if row["status"] != "pass" and not row["is_excused"]]
        return {row["case_id"] for row in failing if row["model"] is not None}

    timing_warnings = _query("""
        select case_id, model, mode, dtype, variant, disturbed, warning from speedups
        where run_id = $run and (disturbed or warning is not null)
        union all
        select case_id, model, mode, dtype, null, disturbed, warning from microbench
        where run_id = $run and (disturbed or warning is not null)
        order by model, mode, dtype, variant
    """)

    # For each case that other programs disturbed, what the last disturbed process observed.
    disturbances = _query("""
        select case_id, arg_max(disturbed, process) as reason from raw.samples
        where run_id = $run and disturbed is not null
        group by case_id
    """)

    # For the files of PyTorch's harness. It starts from the plan, so that a model without a result has a row too.
    harness_rows = _query("""
        select
            planned.stage, cases.*,
            counted.* exclude (run_id, case_id, model, device, batch_size, mode, dtype, variant, status, detail),
            coalesce(blocker.status, result.status) as status, result.detail, result.blocked_by,
            timed.speedup, timed.compiled_ms, timed.eager_peak_mb, timed.compiled_peak_mb,
            coalesce(timed.cold_compile_s, cold.seconds) as cold_compile_s
        from (from raw.planned where run_id = $run and stage in ('accuracy', 'performance', 'coverage')) as planned
        inner join (from cases where run_id = $run) as cases using (case_id)
        left join (from raw.results where run_id = $run) as result using (stage, case_id)
        left join (from coverage where run_id = $run) as counted using (case_id)
        left join (from speedups where run_id = $run) as timed using (case_id)
        left join (from compilations where run_id = $run and cache = 'cold') as cold using (case_id)
        left join (from raw.results where run_id = $run) as blocker
            on blocker.case_id = cases.case_id and blocker.stage = result.blocked_by
        order by cases.model, cases.case_id
    """)


def views_with_run_id(database: DuckDBPyConnection) -> list[str]:
    """Return the names of the public views that have a `run_id` column."""
    sql = "select table_name from duckdb_columns() where schema_name = 'main' and column_name = 'run_id' order by all"
    return [name for (name,) in database.execute(sql).fetchall()]
