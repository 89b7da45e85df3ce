-- One row per run, timed case and process, with the conditions under which it was timed. Only the latest 100 timed runs
-- are here, and the journal has the rest. See docs/measurements.md.
-- - `eager_ms` and `compiled_ms` are lists of the raw times.
-- - `disturbed` is true if other work was using the machine, or the GPU was throttled.
-- Reads raw.samples.
create or replace view samples as
select
    cases.*,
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
inner join staging.case_columns as cases using (run_id, case_id);
