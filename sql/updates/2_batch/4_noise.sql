-- Estimates the noise of each point of a noisy metric, from the points before it.
-- Takes: `points`, and the confirmations of suspects.
-- Yields: the temp table `noisy_points`, which adds:
--   learned_sigma  the noise that the history shows
--   sigma          the noise to judge by. A young series adds an assumed noise, which fades as points arrive.
--   spike          the largest jump for a single run that the series has shown
--   is_refuted     true if a second measurement showed the point to be noise
--   good_night     the run that the point was measured against again, if that confirmed it
-- Noise is estimated from the differences between points, because an old step inflates only a few of those.
-- Note that `greatest` and `least` ignore nulls.
create or replace temp table noisy_points as
with differences as (
    select
        *,
        least(position - 1, $baseline_points) as earlier_points,
        earlier_points <= $young_points as is_young,
        -- The newest points are left out of the estimate, so that a new step does not hide itself.
        -- A short series can spare only a third of its points.
        least($max_span, 1 + earlier_points // 3) as under_test,
        lag(night) over in_order as previous_night,
        lag(noise) over in_order as previous_noise,
        lag(code) over in_order as previous_code,
        (code is not distinct from previous_code) as same_code,
        score - lag(score) over in_order as move,
        lag(score) over in_order - lag(score, 2) over in_order as previous_move,
        abs(score - lag(score, $difference_lag) over in_order) as distant_move,
        -- If the series went up and came down again, or the reverse, the point before was a spike of this size.
        if(sign(move) = -sign(previous_move), least(abs(move), abs(previous_move)), 0) as previous_spike
    from points
    where kind != 'exact'
    window in_order as (partition by series_id order by position)
),

-- The usual difference between neighbours (`near`), and between points that are a few runs apart (`far`).
observed as (
    select
        *,
        quantile_cont(abs(move), $difference_quantile) over earlier as near,
        quantile_cont(distant_move, $difference_quantile) over earlier as far,
        count(move) over earlier as known_moves,
        coalesce(max(previous_spike) over earlier, 0) as spike
    from differences
    window earlier as (
        partition by series_id order by position
        rows between $noise_points preceding and under_test preceding  -- noqa: PRS
    )
),

learned as (
    select
        *,
        -- If `far` is larger than `near`, the noise lasts for several runs. Old steps have the same effect, so the
        -- ratio has a limit. A young series cannot tell the two apart.
        if(is_young or near = 0, 1, least(far / near, $max_lasting_noise)) as far_ratio,
        (near + near * far_ratio) / 2 as usual_difference,
        -- With lasting noise, a few bad runs in a row prove less.
        greatest(far_ratio, 1) as lasting_factor,
        greatest($sigma_per_difference * usual_difference * lasting_factor, $min_sigma) as plain_sigma,
        -- An estimate from few points is uncertain, so it is widened: at most to twice its size.
        1 + $small_sample_points / greatest(earlier_points, $small_sample_points) as small_sample_factor,
        plain_sigma * small_sample_factor as observed_sigma,
        -- Among very few differences, a large one may be a step. So a sigma above the metric's usual noise is believed
        -- only in part: not at all with a `trust` of 0, and fully with 1.
        least(known_moves / $trusted_differences, 1) as trust,
        usual_noise * (observed_sigma / usual_noise) ** trust as believed_sigma,
        least(observed_sigma, believed_sigma) as learned_sigma
    from observed
),

-- A young series also relies on the standard errors that its runs measured themselves. Those miss what changes between
-- runs, so some is added. Without a standard error, the metric's usual noise is assumed.
assumed as (
    select
        *,
        $between_run_noise * usual_noise as between_runs,
        coalesce(combined_noise(noise, between_runs), usual_noise) as this_run_sigma,
        combined_noise(previous_noise, between_runs) as previous_run_sigma,
        -- This falls from 1 at the second point to 0 when the series is no longer young.
        greatest(1 - (earlier_points - 1) / $young_points, 0) as youth,
        youth ** 2 * greatest(this_run_sigma, previous_run_sigma) as assumed_sigma
    from learned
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
    assumed.* exclude (
        under_test, previous_noise, previous_code, previous_move, distant_move, previous_spike, near, far, known_moves,
        far_ratio, usual_difference, lasting_factor, plain_sigma, small_sample_factor, observed_sigma, trust,
        believed_sigma, between_runs, this_run_sigma, previous_run_sigma, youth, assumed_sigma
    ),
    -- A point is never taken to be more exact than its own run measured it.
    greatest(combined_noise(learned_sigma, assumed_sigma), noise) as sigma,
    coalesce(measured_again.verdict = 'refuted', false) as is_refuted,
    measured_again.good_night
from assumed
left join measured_again using (series_id, night);
