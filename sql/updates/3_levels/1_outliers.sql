-- Finds the levels that consist of one good point, which the series' next point does not bear out.
-- Takes: `cursors`, `found` and `noisy_points`.
-- Yields: rows of staging.outliers. The level before such a point then goes on.
-- As a baseline, the point would turn the usual value into a regression that never ends.
insert into staging.outliers
with lone_points as (
    select
        found.*,
        cursors.judged_to,
        cursors.judged_to - found.position + 1 as points_since,
        count(*) over (partition by series_id order by found.position desc) as levels_since
    from found
    inner join cursors using (series_id)
    anti join staging.outliers using (series_id, night)
    where found.span = 1
    -- Each point since this one has begun a level too.
    qualify levels_since = points_since
),

not_borne_out as (
    select
        lone.series_id,
        lone.night,
        lone.level,
        next_point.night as next_night,
        greatest($outlier_sigmas * lone.sigma, ln(1 + next_point.min_change)) as tolerance
    from lone_points as lone
    inner join noisy_points as next_point
        on lone.series_id = next_point.series_id and lone.judged_to + 1 = next_point.position
    where
        lone.direction = -1 and next_point.score - lone.level > tolerance
        and abs(next_point.value - from_score(lone.level, kind, worse)) >= min_amount
)

select
    series_id,
    night,
    next_night
from not_borne_out as lone
-- A point at the baseline of an earlier worsening is no outlier: the series has been there before.
where not exists (
    select 1 from found
    where found.series_id = lone.series_id and found.direction = 1 and abs(lone.level - found.baseline) <= tolerance
);
