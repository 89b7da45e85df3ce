-- One row per comparison (named by its head run), case and noisy metric. Reads the timing rounds in raw.round.
--   shift    the logarithm of the change, positive for worse
--   noise    its standard error, of which `layout` is the part that more rounds cannot reduce
--   margin   half the width of its interval
--   is_shown           whether there were enough rounds, and the interval is clear of zero
--   is_likely          whether a change worth reporting is probably there, shown or not
--   largest_plausible  the largest shift that may well be there, or 0 if even that is too small an amount to report
--   can_narrow         whether more rounds could still narrow the interval
--   wanted_margin      the margin that `compare.precision` asks of this row, if any
--
-- docs/compare.md gives the method. The steps are:
-- 1. `measured_in_rounds`: in each round, the median ratio of any head sample to any base sample (Hodges-Lehmann).
--    On a machine that flips between two speeds, the two sides' own medians could land on different speeds.
--    A round of `compare.precision` is long enough for the speed to drift, so there only samples that were taken
--    close together are compared.
-- 2. `measured_once`: what has no rounds is compared as one pair. For a cold compile this decides whether rounds
--    are needed. If they are, the first pair is dropped, because it was chosen for its size.
-- 3. `trimmed`: Yuen's trimmed mean. From seven rounds on, the most extreme rounds count as their neighbours do.
-- 4. `with_prior`: a few rounds can agree by luck, so some imaginary rounds with a typical variance are added.
-- 5. `estimates`: one side's processes are forks of one parent, and share its memory layout. That adds an error,
--    which is largest for very short calls. With `compare.precision` each round has new parents, so that error is
--    part of the rounds' own spread. The chance of a false alarm is split over all tests (Bonferroni). The rows
--    with a `wanted_margin` get half of it, so that they need fewer rounds.
create or replace view staging.paired_changes as
with sampled as (
    select
        rounds.run_id,
        rounds.case_id,
        metrics.metric,
        round_samples(rounds.base, metrics.metric, metrics.timing) as base_samples,
        round_samples(rounds.head, metrics.metric, metrics.timing) as head_samples,
        -- How many places apart two samples may be. Only a precise round has more compiled samples than eager ones.
        case
            when metrics.timing = 'compiled_ms' and len(base_samples) > len(rounds.base['eager_ms']) then $close_samples
            else len(base_samples) + len(head_samples)
        end as reach
    from raw.round as rounds
    inner join registry.metrics using (stage)
    where metrics.kind != 'exact' and len(base_samples) > 0 and len(head_samples) > 0
),

measured_in_rounds as (
    select
        * exclude (base_samples, head_samples, reach),
        list_median(base_samples) as base_value,
        case
            when len(head_samples) = 1 then head_samples[1]
            else base_value * list_median(flatten([
                [head_samples[place] / b for b in list_slice(base_samples, greatest(place - reach, 1), place + reach)]
                for place in generate_series(1, len(head_samples))
            ]))
        end as head_value
    from sampled
),

single_values as (
    select
        run_id,
        case_id,
        'cold_compile_s' as metric,
        seconds as value
    from raw.compilation
    where cache = 'cold'
    union all
    select column_values.* from registry.column_values
    semi join registry.metrics
        on
            column_values.metric = metrics.metric and metrics.kind not in ('exact', 'paired')
            and coalesce(metrics.round_kind, 'cold') = 'cold'
),

measured_once as (
    select
        head.* exclude (value),  -- noqa: RF02
        base.value as base_value,
        head.value as head_value
    from raw.runs
    inner join single_values as head using (run_id)
    inner join single_values as base
        on runs.base_run = base.run_id and head.case_id = base.case_id and head.metric = base.metric
    where
        head.value is not null and base.value is not null
        and (head.metric not in ('cold_compile_s', 'program_compile_s') or (head.run_id, head.case_id) in (
            select (timed.run_id, timed.case_id) from measured_in_rounds as timed
        ))
),

pairs as (
    from measured_in_rounds
    union all
    from measured_once
    anti join measured_in_rounds using (run_id, case_id, metric)
),

shifts as (
    select
        pairs.run_id,
        pairs.case_id,
        metric,
        median(to_score(base_value, kind, worse, min_amount)) as base_score,  -- noqa: RF02
        list_sort(list(
            to_score(head_value, kind, worse, min_amount) - to_score(base_value, kind, worse, min_amount)  -- noqa: RF02
        )) as round_shifts
    from pairs
    inner join metrics using (metric)
    group by all
),

trimmed as (
    select
        *,
        len(round_shifts) as rounds,
        greatest(rounds - 2, 0) // $rounds_per_trimmed_round as cut,
        rounds - 2 * cut as kept,
        list_avg(list_slice(round_shifts, cut + 1, rounds - cut)) as shift,
        rounds * list_var_pop(
            [least(greatest(each, round_shifts[cut + 1]), round_shifts[rounds - cut]) for each in round_shifts]
        ) as sum_of_squares
    from shifts
),

with_prior as (
    select
        trimmed.*,
        metrics.* exclude (metric, min_change),
        (runs.config -> 'compare' ->> 'precision')::double as asked_precision,
        case
            when metrics.timing = 'compiled_ms' and code_changes.is_identical is not true then ln(1 + asked_precision)
        end as wanted_margin,
        least(
            coalesce((runs.config -> 'regressions' -> 'min_change' ->> metric)::double, metrics.min_change),
            exp(wanted_margin) - 1
        ) as min_change,
        greatest(
            (case when wanted_margin is null then metrics.round_noise else $precise_round_noise end) ** 2,
            median(trimmed.sum_of_squares / nullif(trimmed.kept - 1, 0)) over (partition by run_id, metric)
        ) as prior_variance,
        count(*) over (partition by run_id, wanted_margin is null)
        * count(distinct wanted_margin is null) over (partition by run_id) as tests
    from trimmed
    inner join registry.metrics using (metric)
    inner join raw.runs using (run_id)
    left join code_changes using (run_id, case_id)
),

estimates as (
    select
        *,
        from_score(base_score, kind, worse) as base,
        case
            when kind = 'memory' or (asked_precision is not null and round_kind = 'times') then 0
            when kind = 'time' and base < $short_call_ms then $short_call_layout_noise
            else $layout_noise
        end::double as layout,
        kept - 1 + prior_rounds as freedom,
        sqrt((sum_of_squares + prior_rounds * prior_variance) / freedom / kept + layout ** 2) as noise,
        noise * t_upper_quantile($false_alarm_chance / tests, freedom) as margin,
        from_score(base_score + shift, kind, worse) as head
    from with_prior
)

select
    * exclude (base_score, round_shifts, cut, kept, sum_of_squares, prior_variance, tests, freedom, asked_precision),
    rounds >= case kind when 'memory' then $min_memory_rounds else $min_rounds end and abs(shift) > margin as is_shown,
    abs(shift) > greatest(ln(1 + min_change), $likely_change_errors * noise)
    and base * (exp(abs(shift)) - 1) >= min_amount as is_likely,
    case
        when base * (exp(abs(shift) + $plausible_errors * noise) - 1) < min_amount then 0
        else abs(shift) + $plausible_errors * noise
    end as largest_plausible,
    noise > $min_narrowing * layout as can_narrow,
    case
        when not is_shown or abs(shift) <= ln(1 + min_change) or abs(head - base) < min_amount then 'no change shown'
        when shift > 0 then 'worse'
        else 'better'
    end as verdict
from estimates;
