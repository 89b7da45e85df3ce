-- One row per run, case and candidate of the tune stage. See docs/profile.md.
-- - The candidate with `number` 1 is the case's own variant.
-- - `speedup` is over eager, with a 95% interval across processes. `gain` is its ratio to the speedup of number 1.
-- - `pays_off_after` is the number of steps that save as much time as the cold compile took.
-- - For a program, `total_s` is the time that a run spends compiling and calling, and `total_gain` is that of number 1
--   over it.
-- - `code` has the lines that compile a model this way, and `variant_table` has the same settings for the config file.
-- Reads raw.tuning.
create or replace view tunings as
with candidates as (
    select
        run_id,
        case_id,
        generate_subscripts(candidates, 1) as number,
        unnest(candidates, max_depth := 2)
    from raw.tuning
),

with_own_compile as (
    select
        candidates.* exclude (cold_compile_s),  -- noqa: RF02
        coalesce(candidates.cold_compile_s, case candidates.number when 1 then own.seconds end) as cold_compile_s
    from candidates
    left join raw.compilation as own
        on candidates.run_id = own.run_id and candidates.case_id = own.case_id and own.cache = 'cold'
),

estimates as (
    select
        * exclude (eager_ms, speedups, totals_s),
        list_avg(totals_s) as total_s,
        list_median(eager_ms) as eager_ms,
        greatest(len(speedups), len(totals_s)) as processes,
        [ln(each) for each in speedups] as logs,
        exp(list_avg(logs)) as speedup,
        case when processes > 1 then t_quantile_975(processes - 1) * list_stddev_samp(logs) / sqrt(processes) end
            as margin
    from with_own_compile
),

derived as (
    select
        * exclude (logs, margin),
        speedup / exp(margin) as speedup_low,
        speedup * exp(margin) as speedup_high,
        speedup / arg_min(speedup, number) over (partition by run_id, case_id) as gain,
        case when speedup > 1 then ceil(1000 * cold_compile_s / (eager_ms - eager_ms / speedup))::bigint end
            as pays_off_after,
        first(total_s) over (partition by run_id, case_id order by number) / total_s as total_gain
    from estimates
)

select
    cases.*,
    derived.* exclude (run_id, case_id)
from derived
inner join staging.case_columns as cases using (run_id, case_id);
