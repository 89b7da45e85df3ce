-- Assigns each value to its series, so that only like is compared with like.
-- Takes: `batch`, `measured`, and the ids of `published_series` and staging.kept_ids.
-- Yields: new rows of staging.series, and the temp table `new_points`: the points to judge, each with
-- the settings of its metric in its run. `code` is a hash of the model's source and generated code.
-- An imported value that is not a declared metric gets a history, but has no settings and is never judged.
create or replace temp table keyed as
with generated as (
    select
        run_id,
        case_id,
        max(fingerprint) as fingerprint
    from raw.compilation
    semi join batch using (run_id)
    where cache = 'cold'
    group by all
),

described as (
    select
        measured.*,
        batch.night,
        batch.track,
        batch.device,
        planned.model,
        planned.mode,
        planned.dtype,
        planned.variant,
        coalesce(loaded.batch_size, planned.batch_size) as batch_size,
        metrics.kind in ('time', 'paired', 'memory') as depends_on_machine,
        if(depends_on_machine, batch.machine, null) as machine,
        if(
            depends_on_machine,
            coalesce(loaded.input_shapes, watched.command, 'batch size ' || planned.batch_size),
            null
        ) as input_shapes,
        md5_number_lower(nullif(concat(loaded.source_hash, generated.fingerprint), '')) as code
    from measured
    inner join batch using (run_id)
    left join metrics using (metric)
    left join (from raw.cases semi join batch using (run_id)) as planned using (run_id, case_id)
    left join (from raw.load semi join batch using (run_id)) as loaded using (run_id, case_id)
    left join (from raw.program semi join batch using (run_id)) as watched using (run_id, case_id)
    left join generated using (run_id, case_id)
)

select
    * exclude (run_id),
    md5_number(to_json([track, device, model, mode, dtype, variant, metric, machine, input_shapes])::varchar)::uhugeint
        as series_key
from described;

-- A series has the id that it was published with, or else the first of its hashes that no other series has.
create or replace temp table new_series_ids as
with new_keys as (
    select distinct series_key from keyed
    anti join staging.series using (series_key)
),

kept as (
    select
        derived,
        id::integer as series_id
    from staging.kept_ids
    where kind = 'series'
    union
    select
        series_key as derived,
        series_id
    from published_series
),

attempts as (
    select
        series_key,
        unnest([0, 1, 2, 3]) as attempt
    from new_keys
),

choices as (
    select
        *,
        hashed_series_id(hex(series_key), attempt) as series_id
    from attempts
),

unused as (
    from choices
    anti join staging.series using (series_id)
    anti join kept using (series_id)
    qualify row_number() over (partition by series_id order by attempt, series_key) = 1
)

select
    new_keys.series_key,
    coalesce(min(kept.series_id), arg_min(unused.series_id, unused.attempt)) as series_id
from new_keys
left join kept on hex(new_keys.series_key) = kept.derived
left join unused on new_keys.series_key = unused.series_key
group by new_keys.series_key;

insert into staging.series by name
select
    * exclude (night, case_id, value, is_mismatch, noise, batch_size, depends_on_machine, code),
    min(night) as first_night,
    min(case_id) as case_id
from keyed
inner join new_series_ids using (series_key)
group by series_id, series_key, track, device, model, mode, dtype, variant, metric, machine, input_shapes;

create or replace temp table new_points as
with settings as (
    select
        batch.night,
        metrics.* replace (coalesce((batch.min_change ->> metrics.metric)::double, metrics.min_change) as min_change),
        declared.timing
    from metrics
    inner join registry.metrics as declared using (metric)
    cross join batch
)

select
    keyed.night,
    series.series_id,
    keyed.model,
    keyed.metric,
    keyed.value,
    coalesce(keyed.is_mismatch, false) as is_mismatch,
    keyed.noise::float as noise,
    keyed.batch_size,
    keyed.code,
    settings.* exclude (night, metric, stage)
from keyed
inner join staging.series using (series_key)
left join settings on keyed.night = settings.night and keyed.metric = settings.metric;
