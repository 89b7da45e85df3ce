-- Estimates the noise of each point of a noisy metric, from the points before it.
-- Takes: `points`, and the confirmations of suspects.
-- Yields: the temp table `noisy_points`, which adds:
--   learned_sigma  the noise that the history shows
--   sigma          the noise to judge by. A young series adds an assumed noise, which fades as points arrive.
--   spike          the largest jump for a single run that the series has shown
--   is_refuted     true if a second measurement showed the point to be noise
--   good_night     the run that the point was measured against again, if that confirmed it
-- Noise is estimated from the differences between points, because an old step inflates only a few of those.
create or replace temp table noisy_points as
with differences as (
    select
        *,
        least(position - 1, $baseline_points) as earlier_points,
        earlier_points <= $young_points as is_young,
        least($max_span, 1 + earlier_points // 3) as under_test,
        lag(night) over in_order as previous_night,
        lag(noise) over in_order as previous_noise,
        lag(code) over in_order as previous_code,
        (code is not distinct from previous_code) as same_code,
        score - lag(score) over in_order as move,
        lag(score) over in_order - lag(score, 2) over in_order as previous_move,
        abs(score - lag(score, $difference_lag) over in_order) as difference,
        if(move * previous_move < 0, least(abs(move), abs(previous_move)), 0) as there_and_back
    from points
    where kind != 'exact'
    window in_order as (partition by series_id order by position)
),

-- The newest points are left out, so that a new step does not hide itself. A short series can spare only a third.
observed as (
    select
        *,
        quantile_cont(abs(move), $difference_quantile) over earlier as near,
        quantile_cont(difference, $difference_quantile) over earlier as far,
        least(1, count(move) over earlier / $trusted_differences) as trust,
        coalesce(max(there_and_back) over earlier, 0) as spike
    from differences
    window earlier as (
        partition by series_id order by position
        rows between $noise_points preceding and under_test preceding  -- noqa: PRS
    )
),

sigmas as (
    select
        *,
        -- If distant points differ more than neighbours, the noise lasts, and a few bad runs in a row prove less.
        -- Old steps have the same effect, so there is a limit, and a young series cannot tell the two apart.
        if(is_young or near = 0, 1, least(far / near, $max_lasting_noise)) as lasting,
        $sigma_per_difference * near * (1 + lasting) / 2 * greatest(lasting, 1) as raw_sigma,
        greatest($min_sigma, raw_sigma) * (1 + $small_sample_points / greatest(earlier_points, $small_sample_points))
            as observed_sigma,
        -- Among very few differences a large one may be a step, so it counts only partly.
        least(observed_sigma, usual_noise * (observed_sigma / usual_noise) ** trust) as learned_sigma,
        $between_run_noise * usual_noise as between_runs,
        greatest(0, 1 - (earlier_points - 1) / $young_points) ** 2 * greatest(
            coalesce(sqrt(noise ** 2 + between_runs ** 2), usual_noise),
            sqrt(previous_noise ** 2 + between_runs ** 2)
        ) as assumed_sigma
    from observed
),

measured_again as (
    select
        series.series_id,
        judged.night,
        confirmations.verdict,
        if(confirmations.verdict = 'confirmed', good.night, null) as good_night
    from staging.latest_confirmations as confirmations
    inner join staging.series using (track, case_id, metric)
    inner join staging.nights as judged using (run_id)
    left join staging.nights as good on confirmations.good_run = good.run_id
)

select
    sigmas.* exclude (
        previous_noise, previous_code, previous_move, difference, there_and_back, under_test, near, far, lasting,
        raw_sigma, trust, observed_sigma, between_runs, assumed_sigma
    ),
    greatest(sqrt(learned_sigma ** 2 + assumed_sigma ** 2), noise) as sigma,
    coalesce(measured_again.verdict = 'refuted', false) as is_refuted,
    measured_again.good_night
from sigmas
left join measured_again using (series_id, night);
