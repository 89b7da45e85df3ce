-- One row per run and case of the performance stage. A case that did not pass has no times.
create or replace view speedups as
select
    cases.run_id,
    cases.case_id,
    cases.model,
    cases.device,
    cases.batch_size,
    cases.mode,
    cases.dtype,
    cases.variant,
    result.status,
    result.detail,
    coalesce(timing.eager_ms, given.measures['eager_ms']) as eager_ms,
    coalesce(timing.compiled_ms, given.measures['compiled_ms']) as compiled_ms,
    coalesce(timing.speedup, given.measures['speedup']) as speedup,
    coalesce(timing.speedup_low, given.measures['speedup_low']) as speedup_low,
    coalesce(timing.speedup_high, given.measures['speedup_high']) as speedup_high,
    coalesce(timing.processes, given.measures['processes']::integer) as processes,
    coalesce(timing.pairs, given.measures['pairs']::integer) as pairs,
    coalesce(cold.seconds, given.measures['cold_compile_s']) as cold_compile_s,
    coalesce(warm.seconds, given.measures['warm_compile_s']) as warm_compile_s,
    coalesce(seen.eager_peak_mb, given.measures['eager_peak_mb']) as eager_peak_mb,
    coalesce(seen.compiled_peak_mb, given.measures['compiled_peak_mb']) as compiled_peak_mb,
    coalesce(cold.kernels, given.measures['kernels']::integer) as kernels,
    cold.fingerprint,
    timing.recompiles,
    timing.disturbed,
    seen.warning,
    seen.trace
from raw.results as result
inner join cases using (run_id, case_id)
left join raw.performance as seen using (run_id, stage, case_id)
left join staging.timings as timing using (run_id, stage, case_id)
left join staging.imported as given using (run_id, case_id)
left join raw.compilation as cold
    on
        result.run_id = cold.run_id and result.case_id = cold.case_id and cold.cache = 'cold'
        and result.blocked_by is null
left join raw.compilation as warm
    on result.run_id = warm.run_id and result.case_id = warm.case_id and warm.cache = 'warm'
where result.stage = 'performance';
