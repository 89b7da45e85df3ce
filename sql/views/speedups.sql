-- One row per run and case of the performance stage. A case that did not pass has no times. See docs/measurements.md.
-- - `speedup_low` and `speedup_high` are the 95% interval of `speedup`, across processes.
-- - `cold_compile_s` is the compile time with an empty cache, and `warm_compile_s` with a filled one.
-- - `eager_peak_mb` and `compiled_peak_mb` are the weights, buffers and inputs, plus the most that one step holds at
--   once.
-- - `first_token_ms`, `tokens_per_s` and their `eager_` forms are for the mode `generate`.
-- - In an incremental run, `cold_compile_reused_from` is the run that measured `cold_compile_s`. `agrees_with` is the
--   run whose full timing this short timing was compared with.
-- Reads staging.timings and the raw tables, or an import.
create or replace view speedups as
select
    result.run_id,  -- not that of `cases`, or DuckDB would not push a filter on it into the joins below
    cases.* exclude (run_id),
    result.status,
    result.detail,
    coalesce(timing.eager_ms, imported.measures['eager_ms']) as eager_ms,
    coalesce(timing.compiled_ms, imported.measures['compiled_ms']) as compiled_ms,
    coalesce(timing.speedup, imported.measures['speedup']) as speedup,
    coalesce(timing.speedup_low, imported.measures['speedup_low']) as speedup_low,
    coalesce(timing.speedup_high, imported.measures['speedup_high']) as speedup_high,
    coalesce(timing.processes, imported.measures['processes']::integer) as processes,
    coalesce(timing.pairs, imported.measures['pairs']::integer) as pairs,
    coalesce(cold.seconds, imported.measures['cold_compile_s']) as cold_compile_s,
    coalesce(warm.seconds, imported.measures['warm_compile_s']) as warm_compile_s,
    coalesce(measured.eager_peak_mb, imported.measures['eager_peak_mb']) as eager_peak_mb,
    coalesce(measured.compiled_peak_mb, imported.measures['compiled_peak_mb']) as compiled_peak_mb,
    coalesce(cold.kernels, imported.measures['kernels']::integer) as kernels,
    cold.fingerprint,
    timing.recompiles,
    timing.disturbed,
    measured.warning,
    measured.trace,
    measured.first_token_ms,
    measured.eager_first_token_ms,
    measured.tokens_per_s,
    measured.eager_tokens_per_s,
    measured.agrees_with,
    checked.reused_from as cold_compile_reused_from
from raw.results as result
inner join staging.case_columns as cases using (run_id, case_id)
left join raw.performance as measured using (run_id, stage, case_id)
left join staging.timings as timing using (run_id, stage, case_id)
left join staging.imported as imported using (run_id, case_id)
left join raw.compilation as cold
    on
        result.run_id = cold.run_id and result.case_id = cold.case_id and cold.cache = 'cold'
        and result.blocked_by is null
left join raw.results as checked
    on cold.run_id = checked.run_id and cold.case_id = checked.case_id and cold.stage = checked.stage
left join raw.compilation as warm
    on result.run_id = warm.run_id and result.case_id = warm.case_id and warm.cache = 'warm'
where result.stage = 'performance';
