-- One row per run, case and failed guard that made Dynamo compile a function again.
-- - `explanation` is the reason in plain words, `cure` is what to do, and `seconds` is what it cost.
-- Reads staging.dynamo_events.
create or replace view recompiles as
with sites as (
    select
        run_id,
        case_id,
        unnest(recompiles, recursive := true)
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
