-- End the episodes whose series is back where it was: a regression has recovered, or a gain is lost.
insert into staging.endings
with unended as (
    select
        changes.series_id,
        changes.night,
        changes.direction,
        changes.rule,
        tonight.kind,
        tonight.xs,
        tonight.sigma,
        tonight.min_change,
        coalesce(list_position(tonight.nights, changes.night), 99) - 1 as since,
        badness(changes.baseline, tonight.kind, tonight.worse, tonight.min_amount) as was,
        badness(changes.value, tonight.kind, tonight.worse, tonight.min_amount) as became,
        if(tonight.kind = 'time', machine.level - changes.machine_level, 0) as machine_move
    from staging.changes
    anti join staging.endings using (series_id, night)
    inner join tonight using (series_id)
    inner join staging.machine_levels as machine on tonight.night = machine.night
    where changes.verdict = 'raised' and changes.night < getvariable('night')
),

-- The fewer points speak for it, the further they must be from the episode's level, in units of noise.
trials as (
    select
        *,
        unnest([1, 2, 3, 10]) as span,
        unnest([5, 5, 3.5, 1.3]) as distance
    from unended
),

levels as (
    select
        *,
        [direction * (each - machine_move) for each in list_slice(xs, 1, span)] as recent,
        if(span = 2, list_max(recent), list_median(recent)) as level
    from trials
    where span <= since and (span > 1 or rule = 'leap' or kind = 'exact')
)

select distinct
    series_id,
    night,
    getvariable('night') as ended
from levels
where if(
    kind = 'exact',
    span = 1 and level <= direction * was,
    level - direction * was <= least(abs(became - was) / 3, greatest(ln(1 + min_change), 2 * sigma))
    and direction * became - level >= least(distance * sigma, if(span = 10, abs(became - was), null))
);
