-- One row per comparison, confirmation or bisection. `run_id` is its base run, and is also the experiment's id.
-- - `head_run` is the first run that was measured against the base. In a bisection, that is the bad end.
-- - `parent_run` is the nightly run whose suspect or regression was examined.
-- Reads the view `runs`.
create or replace view experiments as
with heads as (
    select
        base_run as run_id,
        arg_min(runs.run_id, ordered_at) as head_run,
        arg_min(label, ordered_at) as head
    from raw.runs
    where base_run is not null
    group by base_run
)

select
    runs.run_id,
    stored.kind,
    runs.started_at,
    runs.state,
    runs.detail,
    runs.device,
    stored.parent_run,
    runs.label as base,
    heads.head,
    heads.head_run
from runs
inner join raw.runs as stored using (run_id)
left join heads using (run_id)
where runs.experiment = runs.run_id;
