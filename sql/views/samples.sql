-- One row per run, timed case and process, with its raw samples and the conditions under which they were taken.
-- Only the latest 100 timed runs are here. The journal has the rest.
create or replace view samples as
select
    cases.run_id,
    cases.case_id,
    cases.model,
    cases.device,
    cases.batch_size,
    cases.mode,
    cases.dtype,
    cases.variant,
    timed.stage,
    timed.process,
    timed.eager_ms,
    timed.compiled_ms,
    timed.calls_per_sample,
    timed.recompiles,
    timed.load,
    timed.steal,
    timed.gpu_clock_mhz,
    timed.gpu_throttle,
    timed.disturbed
from raw.samples as timed
inner join cases using (run_id, case_id);
