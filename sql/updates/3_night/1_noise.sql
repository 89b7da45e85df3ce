-- Tonight's points, each with its series' past, its baseline and its noise.
create or replace temp table tonight as
with joined as (
    select
        arrivals.*,
        list_prepend(arrivals.x, memory.xs[:67]) as xs,
        list_prepend(arrivals.night, memory.nights[:67]) as nights,
        coalesce(memory.starts, []) as starts,
        coalesce(memory.anchor, []) as anchor,
        (arrivals.code is not distinct from memory.code) as same_code,
        coalesce(len(memory.xs), 0) as seen
    from arrivals
    left join memory using (series_id)
    where arrivals.night = getvariable('night')
),

-- Noise is read from the jumps between nights, which an old step does not inflate. The nights on trial are left out.
windows as (
    select
        *,
        coalesce(list_position(nights, starts[1]), len(xs)) as level_length,
        least(4, 1 + seen // 3) as on_trial,
        if(kind = 'exact', null, list_slice(xs, on_trial + 1, -1)) as past,
        jumps(past, 1) as all_jumps,
        if(
            len(starts) = 0, all_jumps,
            list_where(all_jumps, [not list_contains(starts, each) for each in list_slice(nights, on_trial + 1, -2)])
        ) as near,
        jumps(past, 2) || jumps(past, 4) as far
    from joined
),

medians as (
    select
        *,
        list_median(near) as usual_near,
        list_median(far) as usual_far,
        if(kind = 'exact', xs[2], list_median(list_slice(xs, 2, least(level_length, 61)))) as expected
    from windows
),

spreads as (
    select
        *,
        spread(near, usual_near) as near_spread,
        spread(far, usual_far) as far_spread
    from medians
),

estimates as (
    select
        *,
        -- Where distant nights differ more than neighbours do, noise lingers, and a few bad nights in a row say less.
        least(greatest(far_spread / nullif(near_spread, 0), 1), 1.6) as lingering,
        -- Old steps are in the far jumps, hence the cap. The floor is for series that happened to be very steady.
        greatest(0.011, (near_spread + least(far_spread, 1.6 * near_spread)) / 2 * lingering ** 1.5)
        * (1 + 2 / greatest(seen, 2)) as shown,
        -- One or two large jumps may be a step and not noise, so they raise sigma only part of the way.
        least(shown, usual_noise * (shown / usual_noise) ** least(1, coalesce(len(near), 0) / 8)) as learned,
        -- A young series leans on the run's own interval, widened because nights differ more than processes do.
        greatest(0, 1 - (seen - 1) / 12) ** 2
        * coalesce(sqrt(noise ** 2 + (usual_noise / 2) ** 2), usual_noise) as assumed
    from spreads
),

refuted as (
    select
        series.series_id,
        list(judged.night) as noisy_nights
    from staging.rechecks
    inner join staging.series using (track, case_id, metric)
    inner join staging.nights as judged using (run_id)
    where rechecks.verdict = 'refuted' and judged.night < getvariable('night')
    group by series.series_id
)

select
    * exclude (
        on_trial, past, near, far, usual_near, usual_far, near_spread, far_spread,
        lingering, shown, assumed, usual_noise, noisy_nights
    ),
    if(kind != 'exact', greatest(sqrt(learned ** 2 + assumed ** 2), noise), null) as sigma,
    -- A point that was measured again and found to be noise counts towards sigma, but is no evidence of a change.
    if(
        noisy_nights is null, xs,
        [if(list_contains(noisy_nights, nights[i]), expected, xs[i]) for i in generate_series(1, len(xs))]
    ) as believed
from estimates
left join refuted using (series_id);
