-- One row per run, case and function that Dynamo gave up on and left to eager.
create or replace view skipped_frames as
with sites as (
    select
        run_id,
        case_id,
        unnest(skipped_frames, recursive := true)
    from raw.coverage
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
    sites.reason,
    sites.file,
    sites.line,
    sites.count,
    sites.detail
from sites
inner join cases using (run_id, case_id);
