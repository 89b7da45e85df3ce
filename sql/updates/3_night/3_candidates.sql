-- The series that have left their level tonight, in either direction, by the best rule that says so.
-- `span` is how many of the latest points the rule looked at, and `length` how many its baseline has.
create or replace temp table candidates as
with stirred as (
    select
        * replace (believed as xs),
        -- A spike is two jumps, so the second largest is the size of spike that this series has shown.
        coalesce(list_reverse_sort(all_jumps)[2], 0) as spike
    from tonight
    where
        -- Most series are plainly where they were, and are spared the rest.
        abs(x - expected) > 1.6 * sigma
        or abs(list_avg(list_slice(xs, 1, least(3, level_length - 1))) - expected) > 0.8 * sigma
        or (seen <= 12 and kind != 'exact')
),

-- A young series learns its noise late, so a step in its first nights gets further hearings.
trials as (
    select
        *,
        unnest(if(seen <= 12, generate_series(1, seen), [1, 2, 3, 4, 6])) as span
    from stirred
),

splits as (
    select
        series_id,
        sigma,
        span,
        list_slice(xs, 1, span) as recent,
        list_slice(xs, span + 1, least(level_length, span + 60)) as before,
        list_median(recent) as recent_middle,
        list_median(before) as before_middle
    from trials
    where span < level_length
),

levels as (
    select
        series_id,
        span,
        recent,
        len(before) as length,
        robust_mean(before, before_middle, 2 * sigma) as baseline,
        robust_mean(recent, recent_middle, 1.5 * sigma) as level
    from splits
),

scores as (
    select
        levels.*,
        stirred.* exclude (series_id),
        level - baseline as shift,
        [(each - baseline) / sigma for each in recent] as zs,
        abs(shift) / sigma / sqrt(1 + 1 / length) as z,
        evidence(zs, shift / sigma, length / (length + 1.2 * span)) as weight,
        -- Real machines have bad spells of three nights, and waiting for six gives chance one more try.
        case span when 3 then 6.3 when 4 then 5.5 else 8.5 end as enough
    from levels
    inner join stirred using (series_id)
),

steps as (
    select
        series_id,
        span,
        length,
        baseline,
        level,
        weight,
        case
            when
                span = 1 and z > 5 and abs(shift) > 1.25 * spike
                and abs(shift) > ln(if(kind = 'paired' and noise is not null, 1.25, leap)) then 'leap'
            when
                span = 2 and z > 6 and abs(shift) > 1.25 * spike
                and abs(zs[1] - zs[2]) < greatest(3, z / 5) then 'step'
            when span > 2 and weight > enough and zs[1] * shift > 0 then 'step'
            when span = 1 and shift > 0 and z > if(seen < 8, 2, 3) then 'suspect'
        end as rule
    from scores
),

creeping as (
    select
        series_id,
        sigma,
        believed as xs,
        least(level_length - 10, 30) as length,
        list_median(list_slice(anchor, 1, length)) as baseline,
        list_median(believed[:10]) as level
    from tonight
    where kind != 'exact' and level_length >= 15
),

drifts as (
    select
        series_id,
        10 as span,
        length,
        baseline,
        level,
        'drift' as rule
    from creeping
    where
        abs(level - baseline) > 10 * sigma * sqrt(1 / 10 + 1 / length)
        and (list_median(xs[:3]) - baseline) / (level - baseline) > 0.5
),

flips as (
    select
        series_id,
        1 as span,
        1 as length,
        expected as baseline,
        x as level,
        'exact' as rule
    from tonight
    where kind = 'exact' and x != expected
),

found as (
    from steps
    where rule is not null
    union all by name
    from drifts
    union all by name
    from flips
)

select
    found.* exclude (weight),
    level - baseline as shift
from found
inner join tonight using (series_id)
where
    abs(from_badness(level, kind, worse) - from_badness(baseline, kind, worse)) >= min_amount
    and abs(shift) >= if(kind = 'exact', min_change * abs(baseline), ln(1 + min_change))
qualify row_number() over (
    partition by series_id
    order by list_position(['leap', 'step', 'drift', 'suspect'], rule) asc, weight desc, span asc
) = 1;
