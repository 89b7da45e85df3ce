-- Finds the run on which each new change began.
-- Takes: `found`, `noisy_points` and staging.outliers.
-- Yields: the temp table `dated`: the new rows of `found`, with `began`, the position of the first changed point.
-- Each point votes by how far it has come towards the new level. The change began where the sum of the votes, from
-- the newest point back, is highest. A confirmed change began after the run that it was measured against.
create or replace temp table dated as
with voters as (
    select
        *,
        unnest(generate_series(greatest(old_level_from + 1, position - $baseline_points), position)) as voter
    from found
    where is_new and rule in ('leap', 'step', 'drift')
),

votes as (
    select
        voters.series_id,
        voters.position,
        voters.voter,
        voter < voters.position and (points.is_refuted or outliers.found is not null) as is_noise,
        -- 0 is the old level, and 1 the new.
        if(is_noise, 0, (points.score - baseline) / (level - baseline)) as progress,
        least(greatest(progress, -$max_overshoot), 1 + $max_overshoot) as limited_progress,
        if(rule = 'drift', $drift_start_fraction, $step_start_fraction) as progress_needed,
        limited_progress - progress_needed as vote
    from voters
    inner join noisy_points as points on voters.series_id = points.series_id and voters.voter = points.position
    left join staging.outliers on points.series_id = outliers.series_id and points.night = outliers.night
),

vote_sums as (
    select
        *,
        -- Rounding makes equal sums tie, whatever the order of adding. The later point then wins.
        round(sum(vote) over (partition by series_id, position order by voter desc), 9) as vote_sum
    from votes
),

starts as (
    select
        series_id,
        position,
        arg_max(voter, (vote_sum, voter)) as began
    from vote_sums
    group by all
    union all
    select
        series_id,
        bad.position,
        good.position + 1 as began
    from (from noisy_points semi join (from found where rule = 'confirmed') using (series_id, night)) as bad
    inner join noisy_points as good using (series_id)
    where bad.good_night = good.night and bad.position - good.position between 1 and $baseline_points
)

select
    found.*,
    coalesce(starts.began, position) as began
from found
left join starts using (series_id, position)
where found.is_new;
