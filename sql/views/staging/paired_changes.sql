-- One row per comparison (its head run), case and noisy metric. docs/compare.md gives the method.
-- `shift` is the logarithm of the change, positive for worse, and the interval lies `reach` to either side of it.
create or replace view staging.paired_changes as
with sampled as (
    select
        rounds.run_id,
        rounds.case_id,
        metrics.metric,
        round_samples(rounds.base, metrics.metric) as base_samples,
        round_samples(rounds.head, metrics.metric) as head_samples
    from raw.round as rounds
    inner join metrics using (stage)
    where metrics.kind != 'exact' and len(base_samples) > 0 and len(head_samples) > 0
),

-- Hodges and Lehmann's shift: the median ratio of any head sample to any base sample. On a machine that flips between
-- two speeds, each side's own median would land on one or the other.
repeated as (
    select
        run_id,
        case_id,
        metric,
        list_median(base_samples) as base_value,
        case
            when len(head_samples) = 1 then head_samples[1]
            else base_value * list_median(flatten([[h / b for b in base_samples] for h in head_samples]))
        end as head_value
    from sampled
),

-- The accuracy stage's compile decides whether more are needed. Having been picked for its size, it is then left out.
first_compiles as (
    select
        head.run_id,
        head.case_id,
        'cold_compile_s' as metric,
        base.seconds as base_value,
        head.seconds as head_value
    from raw.runs
    inner join raw.compilation as head using (run_id)
    inner join raw.compilation as base on runs.base_run = base.run_id and head.case_id = base.case_id
    where
        head.cache = 'cold' and base.cache = 'cold' and head.seconds is not null and base.seconds is not null
        and (head.run_id, head.case_id) in (select (repeated.run_id, repeated.case_id) from repeated)
),

pairs as (
    from repeated
    union all
    from first_compiles
    anti join repeated using (run_id, case_id, metric)
),

scaled as (
    select
        pairs.*,
        badness(pairs.base_value, metrics.kind, metrics.worse, metrics.min_amount) as base_x,
        badness(pairs.head_value, metrics.kind, metrics.worse, metrics.min_amount) as head_x
    from pairs
    inner join metrics using (metric)
),

shifts as (
    select
        run_id,
        case_id,
        metric,
        median(base_x) as base_level,
        list_sort(list(head_x - base_x)) as each_round
    from scaled
    group by all
),

-- Yuen's trimmed mean: from seven rounds on, the furthest at each end count only as much as their neighbours.
trimmed as (
    select
        *,
        len(each_round) as rounds,
        greatest(rounds - 2, 0) // 5 as cut,
        rounds - 2 * cut as kept,
        list_avg(list_slice(each_round, cut + 1, rounds - cut)) as shift,
        rounds * list_var_pop(
            [least(greatest(each, each_round[cut + 1]), each_round[rounds - cut]) for each in each_round]
        ) as squares
    from shifts
),

-- A few rounds can agree by luck, so `weight` rounds of a usual spread are added: the other cases', or a floor.
moderated as (
    select
        trimmed.*,
        metrics.* exclude (metric, min_change),
        coalesce((runs.config -> 'regressions' -> 'min_change' ->> metric)::double, metrics.min_change) as min_change,
        case when metrics.kind = 'memory' then 8 when metric like '%compile_s' then 4 else 2 end as weight,
        greatest(
            case when metrics.kind = 'memory' then 0.005 when metric like '%compile_s' then 0.07 else 0.02 end ** 2,
            median(trimmed.squares / nullif(trimmed.kept - 1, 0)) over (partition by trimmed.run_id, trimmed.metric)
        ) as usual_variance,
        count(*) over (partition by run_id) as tests
    from trimmed
    inner join metrics using (metric)
    inner join raw.runs using (run_id)
),

estimates as (
    select
        *,
        from_badness(base_level, kind, worse) as base,
        -- A side's processes are forks of one parent, whose memory layout no number of rounds averages out.
        -- It weighs most on short calls, which are all interpreter.
        case when kind = 'memory' then 0 when kind = 'time' and base < 0.1 then 0.02 else 0.01 end::double as layout,
        sqrt((squares + weight * usual_variance) / (kept - 1 + weight) / kept + layout ** 2) as noise,
        -- Bonferroni: a 1% chance of a false worsening, shared by everything that the comparison measured.
        noise * t_beyond(0.01 / tests, kept - 1 + weight) as reach,
        from_badness(base_level + shift, kind, worse) as head
    from moderated
)

select
    run_id,
    case_id,
    stage,
    metric,
    kind,
    worse,
    min_change,
    min_amount,
    rounds,
    base,
    head,
    shift,
    layout,
    noise,
    reach,
    case
        when
            rounds < case kind when 'memory' then 2 else 3 end
            or abs(shift) <= greatest(reach, ln(1 + min_change))
            or abs(head - base) < min_amount then 'no change shown'
        when shift > 0 then 'worse'
        else 'better'
    end as verdict
from estimates;
