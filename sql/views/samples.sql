-- One row per run, timed case and process, with its raw samples and the conditions under which they were taken.
create or replace view samples as
with timed as (
    select
        run_id,
        stage,
        case_id,
        generate_subscripts(processes, 1) as process,
        unnest(processes, max_depth := 2)
    from raw.performance
)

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
from timed
inner join cases using (run_id, case_id);
