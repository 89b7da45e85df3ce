-- Sets up the tables that the later scripts fill.
-- Takes: `batch`, `points`, staging.changes and staging.machine_levels.
-- Yields: a row of staging.machine_levels for each run, as if the machine had not changed, and three temp tables.

-- The changes of each series, so far those of earlier batches. `baseline` and `level` are the old and the new score.
-- The change was seen at `position`. Its newest `span` points begin a new level.
-- `old_level_from` is where the level before began. The baseline is that of `baseline_from` up to `baseline_to`.
create or replace temp table found (
    series_id integer, night integer, position integer, is_new boolean default true, rule varchar, direction integer,
    span integer, baseline double, level double, sigma double,
    old_level_from integer, baseline_from integer, baseline_to integer
);

insert into found by name
select
    series_id,
    night,
    points.position,
    false as is_new,
    changes.rule,
    changes.direction,
    changes.span,
    to_score(changes.baseline, metrics.kind, metrics.worse, metrics.min_amount) as baseline,
    to_score(changes.value, metrics.kind, metrics.worse, metrics.min_amount) as level,
    changes.sigma
from staging.changes
inner join staging.series using (series_id)
inner join metrics using (metric)
left join points using (series_id, night)
where changes.verdict != 'suspect' and changes.rule != 'stuck';

-- What each new point was compared with, and the level of its series once it had been measured.
create or replace temp table judged (
    series_id integer, position integer, expected double, baseline_length integer, level double
);

-- How far each noisy series has been judged. One that is finished has no row.
create or replace temp table cursors as
select
    series_id,
    min(position) - 1 as judged_to,
    max(position) as last_position
from noisy_points
where is_new
group by series_id;

insert into staging.machine_levels by name
select
    batch.night,
    track,
    device,
    machine,
    coalesce(earlier.level, 0) as level,
    0 as step
from batch
left join (
    select
        track,
        device,
        machine,
        arg_max(level, night) as level
    from staging.machine_levels
    group by all
) as earlier using (track, device, machine);
