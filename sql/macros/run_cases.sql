-- Takes a run id. Returns one row per planned case, with its main figures.
-- Its status is that of the most important stage that it did not pass, as store/registry.py ranks them.
create or replace macro run_cases(run) as table
    with outcomes as (
        select
            planned.case_id,
            arg_min(coalesce(result.status, 'missing'), stages.importance)
            filter (where result.status is distinct from 'pass') as failure
        from raw.planned
        inner join registry.stages using (stage)
        left join raw.results as result using (run_id, stage, case_id)
        where planned.run_id = run  -- noqa: RF02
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
    from cases as planned
    inner join outcomes using (case_id)
    left join coverage as captured using (run_id, case_id)
    left join speedups as timed using (run_id, case_id)
    left join staging.timings as kernel
        on planned.run_id = kernel.run_id and planned.case_id = kernel.case_id and kernel.stage = 'microbench'
    where planned.run_id = run;  -- noqa: RF02
