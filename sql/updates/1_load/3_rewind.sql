-- Deletes the verdicts on each run that gained records, and on all later runs of its track, so they are judged again.
-- Takes: `touched`.
-- Yields: the `staging` tables as they were before those runs.
create or replace temp table stale as
select nights.night
from staging.nights
where exists (
    select 1 from raw.runs
    inner join touched using (run_id)
    where
        runs.kind is null and runs.track = nights.track
        and (runs.ordered_at, runs.run_id) <= (nights.ordered_at, nights.run_id)
);

delete from staging.points where night in (select stale.night from stale);
delete from staging.series where first_night in (select stale.night from stale);
delete from staging.machine_levels where night in (select stale.night from stale);
delete from staging.changes where night in (select stale.night from stale);
delete from staging.endings where ended in (select stale.night from stale);
delete from staging.outliers where found in (select stale.night from stale);
delete from staging.causes where night in (select stale.night from stale);
delete from staging.nights where night in (select stale.night from stale);
