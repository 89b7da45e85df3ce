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
    timing.eager_ms,
    timing.compiled_ms,
    timing.speedup,
    timing.speedup_low,
    timing.speedup_high,
    timing.processes,
    timing.pairs,
    cold.seconds as cold_compile_s,
    warm.seconds as warm_compile_s,
    seen.eager_peak_mb,
    seen.compiled_peak_mb,
    cold.kernels,
    cold.fingerprint,
    timing.recompiles,
    timing.disturbed,
    seen.warning,
    seen.trace
from raw.results as result
inner join cases using (run_id, case_id)
left join raw.performance as seen using (run_id, stage, case_id)
left join staging.timings as timing using (run_id, stage, case_id)
left join raw.compilation as cold
    on result.run_id = cold.run_id and result.case_id = cold.case_id and cold.cache = 'cold'
left join raw.compilation as warm
    on result.run_id = warm.run_id and result.case_id = warm.case_id and warm.cache = 'warm'
where result.stage = 'performance';
