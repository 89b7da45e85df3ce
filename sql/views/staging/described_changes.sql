-- One row per row of staging.changes, with the names of its series and runs.
-- `change` is a difference for an exact metric, and a fraction of the baseline for a noisy one.
-- `began` is `since` as a place in the order of runs.
create or replace view staging.described_changes as
select
    changes.*,
    raised.run_id,
    raised.started_at,
    series.* exclude (series_id),
    metrics.stage,
    metrics.kind,
    metrics.unit,
    case
        when metrics.kind = 'exact' then changes.value - changes.baseline
        else changes.value / changes.baseline - 1
    end as change,
    before.run_id as before_run,
    after.run_id as after_run,
    after.started_at as since,
    after.ordered_at as began
from staging.changes
inner join staging.series using (series_id)
inner join registry.metrics using (metric)
inner join staging.nights as raised using (night)
inner join staging.nights as before on changes.last_before = before.night
inner join staging.nights as after on changes.first_after = after.night;
