-- File each measure under its series, so that only like is compared with like.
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
        batch.night,
        batch.track,
        batch.device,
        measured.case_id,
        planned.model,
        planned.mode,
        planned.dtype,
        planned.variant,
        measured.metric,
        measured.value,
        measured.noise,
        coalesce(loaded.batch_size, planned.batch_size) as batch_size,
        metrics.kind in ('time', 'paired', 'memory') as is_local,
        if(is_local, batch.machine, null) as machine,
        if(is_local, coalesce(loaded.input_shapes, 'batch size ' || planned.batch_size), null) as input_shapes,
        md5_number_lower(nullif(concat(loaded.source_hash, generated.fingerprint), '')) as code
    from measured
    inner join batch using (run_id)
    left join metrics using (metric)
    left join (from raw.cases semi join batch using (run_id)) as planned using (run_id, case_id)
    left join (from raw.load semi join batch using (run_id)) as loaded using (run_id, case_id)
    left join generated using (run_id, case_id)
)

select
    *,
    md5_number(to_json([track, device, model, mode, dtype, variant, metric, machine, input_shapes])::varchar)::uhugeint
        as series_key
from described;

insert into staging.series by name
select
    (select coalesce(max(known.series_id), 0) from staging.series as known)
    + row_number() over (order by model, mode, dtype, variant, metric, series_key) as series_id,
    series_key,
    min(night) as first_night,
    track,
    device,
    min(case_id) as case_id,
    model,
    mode,
    dtype,
    variant,
    metric,
    machine,
    input_shapes
from keyed
anti join staging.series using (series_key)
group by series_key, track, device, model, mode, dtype, variant, metric, machine, input_shapes;

-- The points that wait to be judged, each with the rules that held for its run.
create or replace temp table arrivals as
with rules as (
    select
        batch.night,
        metrics.* replace (
            coalesce((batch.min_change ->> metrics.metric)::double, metrics.min_change) as min_change
        )
    from batch
    cross join metrics
)

select
    keyed.night,
    series.series_id,
    keyed.model,
    keyed.metric,
    keyed.value,
    keyed.noise,
    keyed.batch_size,
    keyed.code,
    rules.* exclude (night, metric, stage),
    badness(keyed.value, rules.kind, rules.worse, rules.min_amount) as x
from keyed
inner join staging.series using (series_key)
left join rules on keyed.night = rules.night and keyed.metric = rules.metric
order by keyed.night, series.series_id;
