-- Summarizes the samples of each newly timed case.
-- Takes: `touched`, and raw.samples.
-- Yields: rows of staging.timings, with median times, the speedup and its 95% interval. Old runs' samples are deleted.
-- The interval is computed over processes, because speedups differ more between processes than within one.
-- A few processes can agree by luck, so their variance counts as at least that of one process's median.
-- The single process of an incremental run's short timing has no interval.
insert into staging.timings by name
with new_samples as (
    select
        *,
        count(*) filter (where disturbed is null) over (partition by run_id, stage, case_id)
        < $min_quiet_processes as use_disturbed,
        list_filter(
            list_zip(eager_ms, compiled_ms),
            lambda pair: least(pair[1], pair[2]) > 0 and isfinite(pair[1] + pair[2])
        ) as valid
    from raw.samples
    anti join staging.timings using (run_id, stage, case_id)
    where run_id in (select touched.run_id from touched)
),

by_process as (
    select
        run_id,
        stage,
        case_id,
        recompiles,
        disturbed,
        list_median([pair[1] for pair in valid]) as eager,
        list_median([pair[2] for pair in valid]) as compiled,
        [ln(pair[1] / pair[2]) for pair in valid] as log_ratios
    from new_samples
    where (use_disturbed or disturbed is null) and len(valid) > 0
),

estimates as (
    select
        run_id,
        stage,
        case_id,
        median(eager) as eager_ms,
        median(compiled) as compiled_ms,
        avg(list_median(log_ratios)) as log_speedup,
        if(count(*) = 1, null, sqrt(greatest(
            var_samp(list_median(log_ratios)),
            avg(($median_error_per_mad * list_mad(log_ratios)) ** 2 / len(log_ratios))
        ) / count(*))) as speedup_noise,
        sqrt(var_samp(ln(eager)) / count(*)) as eager_noise,
        sqrt(var_samp(ln(compiled)) / count(*)) as compiled_noise,
        count(*) as processes,
        sum(len(log_ratios))::integer as pairs,
        sum(recompiles)::integer as recompiles,
        count(disturbed) > 0 as disturbed
    from by_process
    group by run_id, stage, case_id
)

select
    * exclude (log_speedup),
    exp(log_speedup) as speedup,
    exp(log_speedup - t_quantile_975(processes - 1) * speedup_noise) as speedup_low,
    exp(log_speedup + t_quantile_975(processes - 1) * speedup_noise) as speedup_high
from estimates
order by run_id;

delete from raw.samples
where run_id in (
    select runs.run_id from raw.runs
    where runs.run_id in (select samples.run_id from raw.samples)
    order by runs.ordered_at desc, runs.run_id desc
    offset $runs_with_samples
);
