-- One row per place in the code at which only the head of a comparison broke the graph. A case is listed only if it has
-- more breaks in the head than in the base.
-- Reads staging.dynamo_events of both runs.
create or replace view new_graph_breaks as
with sites as (
    select
        head.run_id,
        runs.base_run,
        head.case_id,
        unnest(added_breaks(base.breaks, head.breaks), recursive := true)
    from raw.runs
    inner join staging.dynamo_events as head using (run_id)
    inner join staging.dynamo_events as base on runs.base_run = base.run_id and head.case_id = base.case_id
    where total_count(head.breaks) > total_count(base.breaks)
)

select
    sites.run_id,
    sites.base_run,
    cases.* exclude (run_id),
    sites.reason,
    sites.file,
    sites.line,
    sites.count,
    coalesce(sites.explanation, sites.reason) as explanation,
    sites.cure
from sites
inner join staging.case_columns as cases using (run_id, case_id);
