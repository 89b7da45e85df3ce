-- One row per place at which a comparison's head newly broke a graph, in a case that has more breaks than in its base.
create or replace view new_graph_breaks as
with sites as (
    select
        head.run_id,
        runs.base_run,
        head.case_id,
        unnest(added_breaks(base.breaks, head.breaks), recursive := true)
    from raw.runs
    inner join raw.coverage as head using (run_id)
    inner join raw.coverage as base on runs.base_run = base.run_id and head.case_id = base.case_id
    where occurrences(head.breaks) > occurrences(base.breaks)
)

select
    sites.run_id,
    sites.base_run,
    sites.case_id,
    cases.model,
    cases.device,
    cases.batch_size,
    cases.mode,
    cases.dtype,
    cases.variant,
    sites.reason,
    sites.file,
    sites.line,
    sites.count
from sites
inner join cases using (run_id, case_id);
