-- One row per row of `exporters` whose result differs from the previous one on the same track and device.
-- - `change` is broke, fixed or fails elsewhere.
-- Reads the view `exporters`.
create or replace view exporter_changes as
with tried as (
    select
        cell.run_id,
        cell.case_id,
        cell.model,
        cell.name,
        cell.exporter,
        cell.dynamic,
        cell.success,
        cell.error_step,
        cell.error,
        lag(cell.run_id) over series as previous_run,
        lag(cell.success) over series as previous_success,
        lag(cell.error_step) over series as previous_error_step
    from exporters as cell
    inner join raw.runs as run using (run_id)
    where cell.success is not null
    window series as (partition by run.track, run.device, cell.model order by run.ordered_at, run.run_id)
)

select
    run_id,
    case_id,
    model,
    name,
    exporter,
    dynamic,
    case when success then 'fixed' when previous_success then 'broke' else 'fails elsewhere' end as change,
    error_step,
    error,
    previous_run,
    previous_error_step
from tried
where success != previous_success or (not success and not previous_success and error_step != previous_error_step);
