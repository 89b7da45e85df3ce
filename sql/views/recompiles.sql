-- One row per run, case and failed guard that made Dynamo compile a function again.
create or replace view recompiles as
with sites as (
    select
        run_id,
        case_id,
        unnest(recompiles, recursive := true)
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
