-- One row per run, program, exporter, and choice of static or dynamic shapes. See docs/kernels.md.
-- - `success` is null if the exporter could not be tested: the case was skipped, failed in eager or was inconclusive.
-- - `error_step` is export, convert, load, run or compare. It is also set after a crash or a timeout.
-- - `input_set` is the set of inputs that failed, counted from 1, and `error` says why. `log` has the traceback.
-- - `abs` is the largest difference from eager in any element. `rel` is the largest difference as a share of its
--   tensor's largest element. Both are null if nothing was compared, or if the shapes differ.
-- Reads raw.results and raw.export.
create or replace view exporters as
select
    result.run_id,
    result.case_id,
    planned.model,
    run.device,
    planned.parameters ->> 'name' as name,
    planned.parameters ->> 'exporter' as exporter,
    (planned.parameters ->> 'dynamic')::boolean as dynamic,
    case
        when result.status in ('skipped', 'eager_error', 'inconclusive') then null else result.status = 'pass'
    end as success,
    result.status,
    measured.error_step,
    measured.input_set,
    result.detail as error,
    measured.abs,
    measured.rel,
    measured.warning,
    result.seconds,
    result.log
from raw.results as result
inner join raw.cases as planned using (run_id, case_id)
inner join raw.runs as run using (run_id)
left join raw.export as measured using (run_id, case_id)
where result.stage = 'exporters';
