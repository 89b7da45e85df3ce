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

-- Keeping the latest 68 of a long series is slow, so look no further back than needed: 80 nights, for most.
horizon as (
    select coalesce(max(night, 80)[-1], 0) as night
    from staging.nights
    semi join batch using (track)
    anti join batch using (night)
),

dense as (
    select series_id
    from staging.points
    where night >= (select horizon.night from horizon)
    group by series_id
    having count(*) >= 68
),

needed as (
    from staging.points
    semi join dense using (series_id)
    where night >= (select horizon.night from horizon)
    union all
    from staging.points
    semi join (from wanted anti join dense using (series_id)) using (series_id)
),

past as (
    select
        series_id,
        arg_max(value, night, 68) as latest,
        max(night, 68) as nights,
        arg_max_null(code, night) as code
    from needed
    group by series_id
),

anchors as (
    select
        series_id,
        arg_min(points.value, points.night, 30) as first
    from staging.points
    inner join (
        select
            series_id,
            coalesce(levels.starts[1], 0) as level_from
        from wanted
        left join levels using (series_id)
        where wanted.kind != 'exact'
    ) as noisy using (series_id)
    where points.night >= noisy.level_from
    group by series_id
)

select
    series_id,
    [badness(each, kind, worse, min_amount) for each in latest] as xs,
    nights,
    code,
    coalesce(starts, []) as starts,
    [badness(each, kind, worse, min_amount) for each in coalesce(first, [])] as anchor
from past
inner join wanted using (series_id)
left join levels using (series_id)
left join anchors using (series_id);
