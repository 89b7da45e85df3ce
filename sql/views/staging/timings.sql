-- One row per run and timed case, model or kernel: medians, the speedup and its 95% interval.
-- The process is the unit of the interval, because speedups differ more between processes than within one.
create or replace view staging.timings as
with timed as (
    select
        run_id,
        stage,
        case_id,
        -- Disturbed processes count only where too few others are left for an interval.
        len([each for each in processes if each.disturbed is null]) < 3 as use_all,
        unnest(processes, max_depth := 2)
    from raw.performance
),

kept as (
    select
        run_id,
        stage,
        case_id,
        eager_ms,
        compiled_ms,
        recompiles,
        disturbed,
        [ln(pair[1] / pair[2]) for pair in list_zip(eager_ms, compiled_ms)] as log_ratios
    from timed
    where use_all or disturbed is null
),

estimates as (
    select
        run_id,
        stage,
        case_id,
        median(list_median(eager_ms)) as eager_ms,
        median(list_median(compiled_ms)) as compiled_ms,
        avg(list_median(log_ratios)) as log_speedup,
        -- A few processes can agree by luck, so their variance counts as at least that of one process's median.
        greatest(
            var_samp(list_median(log_ratios)),
            avg((1.858 * list_mad(log_ratios)) ** 2 / len(log_ratios))
        ) as variance,
        count(*) as processes,
        sum(len(log_ratios))::integer as pairs,
        sum(recompiles)::integer as recompiles,
        count(disturbed) > 0 as disturbed
    from kept
    group by run_id, stage, case_id
)

select
    run_id,
    stage,
    case_id,
    eager_ms,
    compiled_ms,
    exp(log_speedup) as speedup,
    exp(log_speedup - t_975(processes - 1) * sqrt(variance / processes)) as speedup_low,
    exp(log_speedup + t_975(processes - 1) * sqrt(variance / processes)) as speedup_high,
    processes,
    pairs,
    recompiles,
    disturbed
from estimates;
