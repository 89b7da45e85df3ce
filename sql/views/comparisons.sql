-- One row per pair of runs that were measured against each other, case and metric. `run_id` is the head run. See
-- docs/compare.md.
-- - `change_low` and `change_high` are the interval of a noisy metric. The intervals are wide enough to hold for all of
--   a pair's rows at once.
-- - `verdict` is worse, better or no change shown. `conclusion` divides the last of these into unchanged, negligible,
--   undecided and expected (the numbers of a program that was edited).
-- - `unchanged_within` is the far end of the interval of an unchanged metric.
-- - `undecided_because` is budget or max_rounds (raise that setting), failure (a round failed), noise_floor (more
--   rounds would not help), stopped, or numbers (`detail` says why a program's numbers could not be compared).
-- - `pays_off_after` is the number of a program's steps that save as much time as the head's extra compiling takes.
-- Reads raw.numbers, staging.exact_values and staging.paired_conclusions.
create or replace view comparisons as
with exact as (
    select
        head.run_id,
        head.case_id,
        head.metric,
        base.value as base,
        head.value as head,
        head.value - base.value as change,
        case
            when head.status = 'mismatch' and base.status != 'mismatch' then 'worse'  -- also than another failure
            when abs(head.value - base.value) <= metrics.min_amount then 'no change shown'
            when metrics.worse * (head.value - base.value) > 0 then 'worse'
            else 'better'
        end as verdict,
        case verdict when 'no change shown' then 'unchanged' else verdict end as conclusion,
        base.status as base_status,
        head.status as head_status,
        coalesce(head.detail, base.detail) as detail
    from raw.runs
    inner join staging.exact_values as head using (run_id)
    inner join staging.exact_values as base
        on runs.base_run = base.run_id and head.case_id = base.case_id and head.metric = base.metric
    inner join metrics on head.metric = metrics.metric
    where head.value is not null and base.value is not null
),

numbers as (
    select
        run_id,
        case_id,
        'program_divergences' as metric,
        0 as base,
        case when is_decided then len(divergences) end as head,
        head as change,
        case when head > 0 and not is_expected then 'worse' else 'no change shown' end as verdict,
        case
            when not is_decided then 'undecided'
            when head = 0 then 'unchanged'
            when is_expected then 'expected'
            else verdict
        end as conclusion,
        coalesce(divergences[1]['detail'], detail) as detail,
        case when not is_decided then 'numbers' end as undecided_because
    from raw.numbers
),

noisy as (
    select
        run_id,
        case_id,
        metric,
        base,
        head,
        exp(worse * shift) - 1 as change,
        exp(worse * shift - margin) - 1 as change_low,
        exp(worse * shift + margin) - 1 as change_high,
        rounds,
        verdict,
        conclusion,
        case conclusion when 'unchanged' then greatest(abs(change_low), abs(change_high)) end as unchanged_within,
        undecided_because
    from staging.paired_conclusions
),

compiling as (
    select
        head.run_id,
        head.case_id,
        head.compile_s - base.compile_s as extra_s
    from raw.runs
    inner join raw.program as head using (run_id)
    inner join raw.program as base on runs.base_run = base.run_id and head.case_id = base.case_id
),

changes as (
    from exact
    union all by name
    from noisy
    union all by name
    from numbers
)

select
    changes.run_id,
    runs.base_run,
    cases.* exclude (run_id),
    metrics.stage,
    changes.metric,
    changes.base,
    changes.head,
    changes.change,
    changes.change_low,
    changes.change_high,
    changes.rounds,
    changes.verdict,
    changes.base_status,
    changes.head_status,
    changes.detail,
    changes.conclusion,
    changes.unchanged_within,
    changes.undecided_because,
    case
        when changes.metric = 'program_step_ms' and changes.verdict = 'better' and compiling.extra_s > 0
            then ceil(1000 * compiling.extra_s / (changes.base - changes.head))::bigint
    end as pays_off_after
from changes
inner join raw.runs using (run_id)
left join compiling using (run_id, case_id)
inner join staging.case_columns as cases using (run_id, case_id)
inner join metrics using (metric);
