-- Collects everything that the batch's runs measured.
-- Takes: `batch`, the raw tables, staging.timings and staging.imported.
-- Yields: the temp table `measured`, one row per run, case and metric. `noise` is the run's own standard error.
--
-- A failure counts once, at its own stage, and not at the stages that it blocked. A planned case without a result
-- counts as failed once its run has ended, unless the environment or a stage that it needs failed first.
-- A program that was interrupted has no values, except for a wrong result that was found until then. Nor has a case
-- that died in an interrupted run, because the signal that stopped the run may have ended it.
-- Errors and compile times of cases that failed are ignored. So is a time of 0, which means that nothing was timed.
-- A result that an incremental run reused was not measured, so none of its values is a point.
-- On a busy machine a time can be far off even if its processes agree, so its noise is raised. A speedup's is not,
-- because both sides of the ratio were slowed alike.
create or replace temp table measured as
with outcomes as (
    select
        *,
        stage || '_status' as metric
    from (from raw.planned semi join batch using (run_id))
    left join (from raw.results semi join batch using (run_id)) using (run_id, stage, case_id)
),

cut_short as (
    select
        run_id,
        stage,
        case_id
    from outcomes
    inner join batch using (run_id)
    left join (from raw.program semi join batch using (run_id)) as watched using (run_id, case_id)
    where
        outcomes.status not in ('mismatch', 'error')
        and (watched.was_interrupted or (batch.state = 'interrupted' and outcomes.status in ('inconclusive', 'crash')))
),

statuses as (
    select
        outcomes.run_id,
        outcomes.case_id,
        outcomes.metric,
        status_value(outcomes.status) as value,
        outcomes.status = 'mismatch' as is_mismatch
    from outcomes
    inner join batch using (run_id)
    inner join registry.stages using (stage)
    anti join cut_short using (run_id, stage, case_id)
    left join outcomes as needed
        on outcomes.run_id = needed.run_id and outcomes.case_id = needed.case_id and stages.needs = needed.stage
    where
        batch.runner != 'import' and outcomes.blocked_by is null and outcomes.reused_from is null
        and (outcomes.status is not null or (
            batch.state not in ('running', 'interrupted')
            and (needed.stage is null or needed.status = 'pass')
            and (stages.needs is null or batch.torch_version is not null)
        ))
    union all
    select
        run_id,
        case_id,
        stage || '_status' as metric,
        max(status_value(status)) as value,
        value = 0 and bool_or(status = 'mismatch') as is_mismatch
    from raw.imported
    semi join batch using (run_id)
    where status is not null or planned_only
    group by all
),

errors as (
    select
        run_id,
        case_id,
        'error' as metric,
        error as value
    from (from raw.accuracy semi join batch using (run_id))
    semi join (from outcomes where status = 'pass' and reused_from is null) using (run_id, stage, case_id)
    where stage = 'accuracy'
),

run_times as (
    select
        run_id,
        case_id,
        metric,
        case timing when 'speedup' then speedup when 'eager_ms' then eager_ms else compiled_ms end as value,
        if(timing = 'speedup', speedup_noise, greatest(
            if(timing = 'eager_ms', eager_noise, compiled_noise), if(disturbed, $disturbed_run_noise, null)
        )) as noise
    from (from staging.timings semi join batch using (run_id))
    inner join registry.metrics using (stage)
    where timing is not null
),

compile_times as (
    select
        run_id,
        case_id,
        cache || '_compile_s' as metric,
        seconds as value,
        if(waited_for_cpu(queued), $disturbed_compile_noise, null) as noise
    from (from raw.compilation semi join batch using (run_id))
    semi join (from outcomes where status in ('pass', 'inconclusive') and reused_from is null)
        using (run_id, stage, case_id)
    where stage in ('accuracy', 'performance')
),

stored as (
    select
        run_id,
        case_id,
        metric,
        value
    from (from staging.stored_values semi join batch using (run_id))
    left join registry.metrics using (metric)
    anti join (from outcomes where reused_from is not null) using (run_id, stage, case_id)
    anti join (from raw.program where was_interrupted) using (run_id, case_id)
),

imported as (
    select
        run_id,
        case_id,
        unnest(map_keys(measures)) as metric,
        unnest(map_values(measures)) as value,
        abs(ln(measures['speedup_high'] / measures['speedup_low'])) / $interval_width_sigmas as noise
    from staging.imported
    semi join batch using (run_id)
),

everything as (
    from statuses
    union all by name
    from stored
    union all by name
    from errors
    union all by name
    from run_times
    union all by name
    from compile_times
    union all by name
    select imported.* replace (if(timing is null, null, noise) as noise)
    from imported
    left join registry.metrics using (metric)
)

select * from everything
where isfinite(value) and (value > 0 or metric not in (select metrics.metric from metrics where metrics.kind = 'time'));
