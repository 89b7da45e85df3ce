-- One row per run, case and state of the compiler's cache, which is cold or warm. See docs/measurements.md.
-- - `dynamo_s`, `aot_autograd_s`, `inductor_s` and `native_s` add up to `seconds`.
-- - `queued` is the share of its time that the compiler waited for a CPU. Above a quarter, `disturbed` is true.
-- - `kernels` is the number of generated kernels, and `moved_mb` is how much they read and write, by Inductor's count.
-- - `fingerprint` is a hash of the generated code without comments, paths and addresses. `code` is the path of that
--   code, if it was kept.
-- Reads raw.compilation.
create or replace view compilations as
select
    cases.*,
    measured.cache,
    measured.seconds,
    measured.dynamo_s,
    measured.aot_autograd_s,
    measured.inductor_s,
    measured.native_s,
    measured.queued,
    waited_for_cpu(measured.queued) as disturbed,
    measured.kernels,
    measured.fingerprint,
    measured.code,
    measured.moved_mb,
    result.reused_from
from raw.compilation as measured
inner join raw.results as result using (run_id, stage, case_id)
inner join staging.case_columns as cases using (run_id, case_id);
