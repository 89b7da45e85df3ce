-- What each series of the batch remembers of earlier nights. Lists run from the newest back, except `anchor`.
--   xs, nights   its latest 68 points, as badness
--   starts       the nights on which its levels began
--   anchor       the first 30 points of its current level, from which slow drift is measured
create or replace temp table memory as
with wanted as (
    select distinct
        series_id,
        kind,
        worse,
        min_amount
    from arrivals
),

levels as (
    select
        series_id,
        max(level_from, 68) as starts
    from staging.changes
    where verdict != 'suspect' and rule != 'stuck'
    group by series_id
),

past as (
    select
        points.series_id,
        arg_max(points.value, points.night, 68) as latest,
        max(points.night, 68) as nights,
        arg_max_null(points.code, points.night) as code,
        arg_min(points.value, points.night, 30) filter (where points.night >= coalesce(levels.starts[1], 0)) as first
    from staging.points
    left join levels using (series_id)
    where points.series_id in (select wanted.series_id from wanted)
    group by points.series_id
)

select
    series_id,
    [badness(each, kind, worse, min_amount) for each in latest] as xs,
    nights,
    code,
    coalesce(starts, []) as starts,
    [badness(each, kind, worse, min_amount) for each in first] as anchor
from past
inner join wanted using (series_id)
left join levels using (series_id);
