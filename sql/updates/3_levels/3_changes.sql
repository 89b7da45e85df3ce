-- Finds the first point at which each series leaves its level, in either direction.
-- Takes: `ahead` and `noisy_points`.
-- Yields: the temp table `first_changes`, with at most one row per series, in the columns of `found`.
-- At each point, the newest one, two, three and four points are tested as a new level. That number is the `span`.
-- docs/regressions.md describes the rules.
create or replace temp table first_changes as
with spans as (
    select
        series_id,
        position,
        -- A step on the second run must not become the baseline, so a young series tests every span.
        if(is_young, level_length - 1, least(level_length - 1, $max_span)) as longest_span,
        unnest(generate_series(1, longest_span)) as span
    from ahead
    -- In a long level, most points are too near the baseline to be worth testing.
    where is_due and (level_length <= $young_points or abs(score - expected) > $screen_sigmas * sigma)
),

members as (
    select
        *,
        unnest(generate_series(position - span + 1, position)) as member
    from spans
),

-- An earlier point of the span that was an outlier, or was refuted, counts as if it had been at the baseline.
span_scores as (
    select
        members.series_id,
        members.position,
        members.span,
        list(if(member = members.position, score, coalesce(trusted, expected))) as scores
    from members
    inner join ahead on members.series_id = ahead.series_id and members.member = ahead.position
    group by all
),

-- The baseline of a span is what was expected of its first point.
splits as (
    select
        span_scores.*,
        first_point.level_from,
        first_point.expected as baseline,
        first_point.baseline_length,
        first_point.position - 1 as baseline_to,
        list_median(scores) as level,
        level - baseline as shift
    from span_scores
    inner join ahead as first_point
        on span_scores.series_id = first_point.series_id and span_scores.position - span + 1 = first_point.position
    where abs(shift) > $spread_margin * first_point.spread
),

weighed as (
    select
        *,
        abs(shift) as size,
        size / error_of_difference(sigma, 1, baseline_length) as size_in_sigmas,
        -- A baseline that is short compared with the span is itself uncertain.
        baseline_length / (baseline_length + $short_baseline_penalty * span) as discount,
        [(each - baseline) / sigma for each in list_sort(scores)] as scores_in_sigmas,
        log_likelihood_ratio(scores_in_sigmas, shift / sigma, discount) as evidence
    from splits
    inner join noisy_points using (series_id, position)
),

-- What each rule asks of this series. thresholds.toml gives the reasons.
demands as (
    select
        *,
        if(kind = 'paired' and noise is not null, $paired_leap, leap) as leap_factor,
        if(kind = 'time' and noise is null and not is_young, $lone_time_leap_sigmas, $leap_sigmas) as sigmas_for_leap,
        greatest($two_point_gap_sigmas * sigma, $two_point_gap * size) as max_gap,
        if(span = 3, $evidence_for_3_points, $evidence_for_more_points) as min_evidence
    from weighed
),

steps as (
    select
        series_id,
        position,
        level_from,
        span,
        baseline,
        baseline_length,
        baseline_to,
        level,
        evidence,
        size > ln(leap_factor) and size > $spike_margin * spike and size_in_sigmas > sigmas_for_leap as is_leap,
        size_in_sigmas > $two_point_sigmas and abs(scores[1] - scores[2]) < max_gap as is_clear_pair,
        sign(score - baseline) = sign(shift) as newest_agrees,
        case
            when span = 1 and is_leap then 'leap'
            when span = 2 and is_clear_pair then 'step'
            when span >= 3 and evidence > min_evidence and newest_agrees then 'step'
        end as rule
    from demands
),

confirmed as (
    select
        series_id,
        position,
        level_from,
        1 as span,
        expected as baseline,
        baseline_length,
        position - 1 as baseline_to,
        score as level,
        'confirmed' as rule
    from ahead
    semi join (from noisy_points where good_night is not null) using (series_id, position)
    where is_due and score > expected
),

-- A moving baseline follows a slow drift, so the newest points are also compared with the level's first ones.
drift_tests as (
    select
        *,
        least(level_length - $drift_points, $drift_baseline_points) as origin_length
    from ahead
    where is_due
),

drifts as (
    select
        newest.series_id,
        newest.position,
        newest.level_from,
        $drift_points as span,
        origin.expected as baseline,
        origin.baseline_length,
        origin.position - 1 as baseline_to,
        newest.lately as level,
        'drift' as rule
    from drift_tests as newest
    inner join ahead as origin on newest.series_id = origin.series_id and origin_length + 1 = origin.level_length
    where
        origin.baseline_length >= $drift_points / 2
        and abs(level - baseline)
        > $drift_standard_errors * error_of_difference(newest.sigma, $drift_points, origin.baseline_length)
),

candidates as (
    from steps
    where rule is not null
    union all by name
    from confirmed
    union all by name
    from drifts
)

select
    series_id,
    night,
    position,
    rule,
    sign(level - baseline) as direction,
    span,
    baseline,
    level,
    sigma,
    level_from as old_level_from,
    baseline_to - baseline_length + 1 as baseline_from,
    baseline_to
from candidates
inner join noisy_points using (series_id, position)
where is_worth_reporting(baseline, level, kind, worse, min_change, min_amount)
-- Keep each series' earliest change. If several rules match there, the order of this list decides.
qualify row_number() over (
    partition by series_id
    order by position asc, list_position(['leap', 'step', 'drift', 'confirmed'], rule) asc, evidence desc, span asc
) = 1;
