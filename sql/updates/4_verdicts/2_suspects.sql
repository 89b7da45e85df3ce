-- Finds the single points that look worse, and match no rule.
-- Takes: `noisy_points`, `judged` and `found`.
-- Yields: rows of `found`, with the rule `suspect`. They begin no level.
-- A young series cannot tell how much this machine varies from run to run, so it also relies on the run's other series.
insert into found by name
with compared as (
    select
        *,
        score - expected as shift,
        error_of_difference(sigma, 1, baseline_length) as shift_error
    from noisy_points
    inner join judged using (series_id, position)
    where expected is not null
),

-- Each young series is one more chance of a false suspect, so many of them need more evidence each.
young as (
    select
        night,
        greatest($young_suspect_sigmas, normal_upper_quantile($chance_suspects / count(*))) as young_sigmas
    from compared
    where is_young
    group by night
),

-- How far the run's series with unchanged code are from what was expected of them.
peers as (
    select
        night,
        metric,
        $sigma_per_median_move * median(abs(shift)) as peer_scatter
    from compared
    semi join young using (night)
    where same_code
    group by all
    having count(*) >= $min_peers
)

select
    series_id,
    night,
    position,
    'suspect' as rule,
    1 as direction,
    1 as span,
    expected as baseline,
    score as level,
    sigma,
    position - baseline_length as baseline_from,
    position - 1 as baseline_to
from compared
anti join found using (series_id, night)
left join young using (night)
left join peers using (night, metric)
where
    shift > if(is_young, young_sigmas, $suspect_sigmas) * shift_error
    -- A young series must also stand out from its peers, if it has any.
    and not coalesce(is_young and shift < young_sigmas * peer_scatter, false)
    and is_worth_reporting(expected, score, kind, worse, min_change, min_amount);
