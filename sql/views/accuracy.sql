-- One row per run and case of the accuracy stage.
create or replace view accuracy as
select
    cases.run_id,
    cases.case_id,
    cases.model,
    cases.device,
    cases.batch_size,
    cases.mode,
    cases.dtype,
    cases.variant,
    result.status,
    result.detail,
    seen.kind,
    seen.tensor,
    seen.call,
    seen.error,
    seen.eager_error,
    seen.reference,
    seen.warning,
    seen.blame,
    seen.repro,
    result.log
from raw.results as result
inner join cases using (run_id, case_id)
left join raw.accuracy as seen using (run_id, stage, case_id)
where result.stage = 'accuracy';
