-- One row per run, case and place at which the graph broke.
create or replace view graph_breaks as
with sites as (
    select
        run_id,
        case_id,
        unnest(breaks, recursive := true)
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
