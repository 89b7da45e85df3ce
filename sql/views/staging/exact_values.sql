-- One row per run, case and exact metric, from raw.results and staging.stored_values.
-- A stage that was blocked by an earlier failure has no status here, nor has one that was not planned, or that ran
-- with the compiler off.
create or replace view staging.exact_values as
select
    results.run_id,
    results.case_id,
    results.stage || '_status' as metric,
    status_value(results.status) as value,
    results.status,
    results.detail
from raw.results
semi join raw.planned using (run_id, stage, case_id)
where
    results.blocked_by is null and results.stage != 'environment'
    and results.run_id not in (
        select runs.run_id from raw.runs
        where runs.is_eager
    )
union all by name
select stored_values.* from staging.stored_values
semi join metrics on stored_values.metric = metrics.metric and metrics.kind = 'exact';
