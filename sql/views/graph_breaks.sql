-- One row per run, case and place in the code at which the graph broke.
-- - `file` and `line` are the innermost line of the model's own code. `count` is the number of call paths that lead to
--   it.
-- - `explanation` is the reason in plain words, `cure` is what to do, and `seconds` is what it cost.
-- Reads staging.dynamo_events.
create or replace view graph_breaks as
with sites as (
    select
        run_id,
        case_id,
        unnest(breaks, recursive := true)
    from staging.dynamo_events
)

select
    cases.*,
    sites.reason,
    sites.file,
    sites.line,
    sites.count,
    sites.detail,
    coalesce(sites.explanation, sites.reason) as explanation,
    sites.cure,
    sites.seconds
from sites
inner join staging.case_columns as cases using (run_id, case_id);
