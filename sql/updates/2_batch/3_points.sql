-- Puts each series' recent history in front of its new points.
-- Takes: `new_points`, staging.points, staging.changes and staging.outliers.
-- Yields: the temp table `points`. `position` numbers the points of a series, and `is_new` marks those to judge.
-- A long series does not have all its points here: only the latest, and the first ones of the level that those
-- continue, from which drift is measured.
create or replace temp table points as
with wanted as (
    select distinct
        series_id,
        kind,
        worse,
        min_amount,
        if(kind = 'exact', $flaky_points + 1, $history_points) as points_needed
    from new_points
    where kind is not null
),

stored as not materialized (
    select
        series_id,
        night,
        value,
        is_mismatch,
        code,
        noise,
        points_needed
    from staging.points
    inner join wanted using (series_id)
),

-- Reading all of a long history is slow, so older runs are searched only for the series that have gaps.
latest_runs as (
    from stored
    where night >= (
        select coalesce(max(nights.night, $history_search_runs)[-1], 0)
        from staging.nights
        semi join batch using (track)
        anti join batch using (night)
    )
),

without_gaps as (
    select
        series_id,
        max(night, $history_points)[min(points_needed)] as oldest_night
    from latest_runs
    group by series_id
    having oldest_night is not null
),

oldest as materialized (
    from without_gaps
    union all
    select
        series_id,
        max(night, $history_points)[min(points_needed)] as oldest_night  -- null if it has fewer
    from stored
    semi join (from wanted anti join without_gaps using (series_id)) using (series_id)
    group by series_id
),

latest as (
    from stored
    inner join oldest using (series_id)
    where night >= coalesce(oldest_night, 0)
),

continued_levels as (
    select
        series_id,
        oldest_night,
        coalesce(max(level_from) filter (where level_from <= oldest_night), 0) as level_from
    from oldest
    semi join (from wanted where kind != 'exact') using (series_id)
    left join (
        from staging.changes anti join staging.outliers using (series_id, night)
        where verdict != 'suspect'
    ) using (series_id)
    group by series_id, oldest_night
),

first_points as (
    select
        series_id,
        unnest(min(night, $drift_baseline_points)) as night,
        unnest(arg_min(value, night, $drift_baseline_points)) as value
    from stored
    inner join continued_levels using (series_id)
    where night >= level_from and night < oldest_night
    group by series_id
),

old_points as (
    select * exclude (points_needed, oldest_night) from latest
    union all by name
    from first_points
),

together as (
    select * exclude (points_needed) from old_points
    inner join wanted using (series_id)
    union all by name
    select
        * exclude (batch_size),
        true as is_new
    from new_points
    where kind is not null
)

select
    * replace (coalesce(is_new, false) as is_new),
    to_score(value, kind, worse, min_amount) + if(is_mismatch, 1, 0) as score,
    (row_number() over (partition by series_id order by night))::integer as position
from together;
