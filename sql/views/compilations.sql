-- One row per run, case and state of the compiler's cache (cold or warm).
create or replace view compilations as
select
    cases.run_id,
    cases.case_id,
    cases.model,
    cases.device,
    cases.batch_size,
    cases.mode,
    cases.dtype,
    cases.variant,
    seen.cache,
    seen.seconds,
    seen.dynamo_s,
    seen.aot_autograd_s,
    seen.inductor_s,
    seen.native_s,
    seen.queued,
    is_delayed(seen.queued) as disturbed,
    seen.kernels,
    seen.fingerprint,
    seen.code
from raw.compilation as seen
inner join cases using (run_id, case_id);
