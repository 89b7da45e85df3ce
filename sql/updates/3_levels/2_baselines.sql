-- Looks ahead in each unfinished series, as if its current level went on.
-- Takes: `cursors`, `found`, `noisy_points` and staging.outliers.
-- Yields: the temp table `ahead`: the level's points, from some way behind the cursor to some way past it.
--   level_length  the point's number in its level
--   expected      the typical score of the level before this point: the mean of its quartiles, which is nearly as
--                 precise as the mean, and which outliers hardly move
--   spread        the distance between the outer quartiles
--   trusted       the score, or null for an outlier or a refuted point
--   lately        the median of the level's newest points, with this one
create or replace temp table ahead as
with levels as (
    select
        cursors.series_id,
        cursors.judged_to,
        coalesce(max(standing.position - standing.span + 1), 1) as level_from
    from cursors
    left join (from found anti join staging.outliers using (series_id, night)) as standing using (series_id)
    group by all
),

level_points as (
    select
        series_id,
        position,
        score,
        sigma,
        is_young,
        level_from,
        position - level_from + 1 as level_length,
        position > judged_to as is_due,
        if(is_refuted or outliers.found is not null, null, score) as trusted
    from noisy_points
    inner join levels using (series_id)
    left join staging.outliers using (series_id, night)
    where
        position between level_from and judged_to + $lookahead_points
        and (position > judged_to - $history_points or position <= level_from + $drift_baseline_points)
),

summarized as (
    select
        *,
        quantile_cont(trusted, [0.25, 0.5, 0.75]) over (
            in_order rows between $baseline_points preceding and 1 preceding
        ) as quartiles,
        median(trusted) over (in_order rows $drift_points - 1 preceding) as lately  -- noqa: PRS
    from level_points
    window in_order as (partition by series_id order by position)
)

select
    * exclude (quartiles),
    (quartiles[1] + quartiles[2] + quartiles[3]) / 3 as expected,
    quartiles[3] - quartiles[1] as spread,
    least(level_length - 1, $baseline_points) as baseline_length
from summarized;
