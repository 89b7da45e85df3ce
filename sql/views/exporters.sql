-- One row per run, program, exporter and kind of shapes. `success` is NULL where the exporter was not put to the test.
create or replace view exporters as
select
    result.run_id,
    result.case_id,
    planned.model,
    run.device,
    planned.parameters ->> 'name' as name,
    planned.parameters ->> 'exporter' as exporter,
    (planned.parameters ->> 'dynamic')::boolean as dynamic,
    case
        when result.status in ('skipped', 'eager_error', 'inconclusive') then null else result.status = 'pass'
    end as success,
    result.status,
    seen.error_step,
    seen.input_set,
    result.detail as error,
    seen.abs,
    seen.rel,
    seen.warning,
    result.seconds,
    result.log
from raw.results as result
inner join raw.cases as planned using (run_id, case_id)
inner join raw.runs as run using (run_id)
left join raw.export as seen using (run_id, case_id)
where result.stage = 'exporters';
