-- Records what differed between the runs on either side of each change that the batch raised.
-- Takes: `batch`, staging.changes, and those runs' packages, source hashes and generated code.
-- Yields: rows of staging.causes.
insert into staging.causes by name
with sides as (
    select
        changes.series_id,
        changes.night,
        series.case_id,
        metrics.stage,
        before.run_id as before_run,
        after.run_id as after_run
    from staging.changes
    semi join batch using (night)
    inner join staging.series using (series_id)
    inner join metrics using (metric)
    inner join staging.nights as before on changes.last_before = before.night
    inner join staging.nights as after on changes.first_after = after.night
    where changes.verdict = 'raised'
),

involved as (
    select unnest([before_run, after_run]) as run_id from sides
),

packages as (
    select
        pair.before_run,
        pair.after_run,
        [
            concat_ws(' ', name, coalesce(before.packages[name], 'none'), '->', coalesce(after.packages[name], 'none'))
            for name in list_sort(list_distinct(map_keys(before.packages) || map_keys(after.packages)))
            if before.packages[name] is distinct from after.packages[name]
        ] as changed_packages
    from (select distinct on (before_run, after_run) * from sides) as pair
    inner join raw.environment as before on pair.before_run = before.run_id
    inner join raw.environment as after on pair.after_run = after.run_id
),

sources as (
    from raw.load semi join involved using (run_id)
    union all by name
    select
        run_id,
        case_id,
        source_hash
    from raw.program
    semi join involved using (run_id)
),

generated as (
    from raw.compilation semi join involved using (run_id)
    where cache = 'cold'
)

select
    sides.series_id,
    sides.night,
    points.batch_size,
    coalesce(result.status, 'missing') as status,
    result.detail,
    packages.changed_packages,
    source_before.source_hash != source_after.source_hash as source_changed,
    code_before.fingerprint != code_after.fingerprint as code_changed
from sides
inner join (from staging.points semi join batch using (night)) as points using (series_id, night)
left join packages using (before_run, after_run)
left join (from raw.results semi join involved using (run_id)) as result
    on sides.after_run = result.run_id and sides.case_id = result.case_id and sides.stage = result.stage
left join sources as source_before on sides.before_run = source_before.run_id and sides.case_id = source_before.case_id
left join sources as source_after on sides.after_run = source_after.run_id and sides.case_id = source_after.case_id
left join generated as code_before on sides.before_run = code_before.run_id and sides.case_id = code_before.case_id
left join generated as code_after on sides.after_run = code_after.run_id and sides.case_id = code_after.case_id
qualify row_number() over (partition by sides.series_id, sides.night) = 1;
