-- Takes a run id. Returns one row per planned case, with its main figures.
-- Its status is that of the most important stage that it did not pass, as store/registry.py ranks them.
create or replace macro run_cases(run) as table
    with outcomes as (
        select
            planned.case_id,
            arg_min(coalesce(result.status, 'missing'), stages.importance)
            filter (where result.status is distinct from 'pass') as failure
        from (from raw.planned where run_id = run) as planned
        inner join registry.stages using (stage)
        left join (from raw.results where run_id = run) as result using (stage, case_id)
        group by planned.case_id
    )

    select
        planned.case_id,
        planned.model,
        planned.mode,
        planned.dtype,
        planned.variant,
        planned.suite,
        planned.input_shapes,
        planned.batch_size,
        coalesce(outcomes.failure, 'pass') as status,
        captured.graph_breaks,
        captured.pct_ops,
        coalesce(timed.speedup, kernel.speedup) as speedup,
        coalesce(timed.compiled_ms, kernel.compiled_ms) as compiled_ms,
        timed.cold_compile_s,
        timed.compiled_peak_mb
    -- Each side is filtered by itself, or DuckDB would join the whole history first.
    from (from cases where run_id = run) as planned
    inner join outcomes using (case_id)
    left join (from coverage where run_id = run) as captured using (case_id)
    left join (from speedups where run_id = run) as timed using (case_id)
    left join (from staging.timings where run_id = run and stage = 'microbench') as kernel using (case_id);
