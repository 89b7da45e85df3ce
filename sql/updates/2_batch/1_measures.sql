-- Everything that the batch's runs measured, one row per run, case and metric. `noise` is the run's own standard error.
create or replace temp table measured as
with outcomes as (
    select
        planned.run_id,
        planned.stage,
        planned.case_id,
        result.status,
        result.blocked_by,
        case planned.stage
            when 'coverage' then 'load' when 'accuracy' then 'load' when 'performance' then 'accuracy'
        end as needs
    from (from raw.planned semi join batch using (run_id)) as planned
    left join (from raw.results semi join batch using (run_id)) as result using (run_id, stage, case_id)
),

-- A failure is told of once, at its own stage, and not at the stages that it kept the case from.
statuses as (
    select
        own.run_id,
        own.case_id,
        own.stage || '_status' as metric,
        status_value(own.status) as value
    from outcomes as own
    inner join batch using (run_id)
    left join outcomes as needed
        on own.run_id = needed.run_id and own.case_id = needed.case_id and own.needs = needed.stage
    where
        batch.runner != 'import' and own.blocked_by is null
        and (own.status is not null or (
            batch.state not in ('running', 'interrupted')
            and (needed.stage is null or needed.status = 'pass')
            and (own.stage = 'environment' or batch.torch_version is not null)
        ))
    union all
    select
        run_id,
        case_id,
        stage || '_status' as metric,
        max(status_value(status)) as value
    from raw.imported
    semi join batch using (run_id)
    where status is not null or planned_only
    group by all
),

counts as (
    select
        run_id,
        case_id,
        unnest(['graph_breaks', 'recompiles', 'pct_ops']) as metric,
        unnest([occurrences(breaks), occurrences(recompiles), captured_ops / nullif(total_ops, 0)]) as value
    from raw.coverage
    semi join batch using (run_id)
),

errors as (
    select
        run_id,
        case_id,
        'error' as metric,
        error as value
    from (from raw.accuracy semi join batch using (run_id))
    semi join (from outcomes where status = 'pass') using (run_id, stage, case_id)
    where stage = 'accuracy'
),

-- Beside other work a time can be far off, however well its processes agree. The ratio of interleaved times cannot.
times as (
    select
        run_id,
        case_id,
        unnest(if(stage = 'microbench', ['kernel_ms'], ['compiled_ms', 'eager_ms', 'speedup'])) as metric,
        unnest([compiled_ms, eager_ms, speedup]) as value,
        unnest([
            greatest(compiled_noise, if(disturbed, 0.1, null)),
            greatest(eager_noise, if(disturbed, 0.1, null)),
            speedup_noise
        ]) as noise
    from staging.timings
    semi join batch using (run_id)
),

-- How quickly wrong code was made is no news. Nor, unless it is vast or lasts, is a delay on a busy machine.
compile_times as (
    select
        run_id,
        case_id,
        cache || '_compile_s' as metric,
        seconds as value,
        if(is_delayed(queued), 0.3, null) as noise
    from (from raw.compilation semi join batch using (run_id))
    semi join (from outcomes where status in ('pass', 'inconclusive')) using (run_id, stage, case_id)
    where stage in ('accuracy', 'performance')
),

peaks as (
    select
        run_id,
        case_id,
        unnest(['compiled_peak_mb', 'eager_peak_mb']) as metric,
        unnest([compiled_peak_mb, eager_peak_mb]) as value
    from raw.performance
    semi join batch using (run_id)
    where stage = 'performance'
),

given as (
    select
        run_id,
        case_id,
        unnest(map_keys(measures)) as metric,
        unnest(map_values(measures)) as value,
        abs(ln(measures['speedup_high'] / measures['speedup_low'])) / 4 as noise
    from staging.imported
    semi join batch using (run_id)
),

everything as (
    from statuses
    union all by name
    from counts
    union all by name
    from errors
    union all by name
    from times
    union all by name
    from compile_times
    union all by name
    from peaks
    union all by name
    select * replace (if(metric in ('speedup', 'compiled_ms', 'eager_ms'), noise, null) as noise) from given
)

select * from everything
where metric is not null and isfinite(value);
