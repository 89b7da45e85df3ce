-- One row per run and diagnosed case. What the diagnosis did not find is null. See docs/diagnose.md.
-- - `failure` is the status from the accuracy stage or, if a saved call did not show its fault, from the program.
--   `symptom` is the accuracy stage's `detail`.
-- - `fault` is the same for the same operator and culprit, in any model and run.
-- - `file`, `line` and `source` locate the fault. If that is in a library, `caller_file` and `caller_line` are your own
--   line. `lines` has all the lines that the fault needs.
-- - `is_confirmed` is true if the model passed with just that part run eagerly.
-- - `culprit` is the part of the compiler at fault, such as a lowering or a pass.
-- - `minimal` is the path of a minimal script, which has `minimal_ops` operators. `needs_values` is true if it holds
--   values from the model's weights or inputs.
-- - `workaround` has the lines to paste. `speedup` is measured with them, and `speedup_kept` is that divided by the
--   speedup of the faulty code.
-- - `not_reached` lists the steps that the time budget cut short or left out.
-- - `first_bad` comes from the latest bisection of the case's accuracy status, which may be later than the run.
-- Reads raw.results and raw.diagnosis.
create or replace view diagnoses as
with bisected as (
    select
        answer.case_id,
        run.device,
        answer.run_id,
        answer.first_bad
    from raw.bisected as answer
    inner join raw.runs as run using (run_id)
    where answer.metric = 'accuracy_status'
    qualify row_number() over (partition by answer.case_id, run.device order by run.ordered_at desc) = 1
)

select
    cases.*,
    result.status,
    result.detail,
    coalesce(diagnosis.failure, checked.status) as failure,
    checked.detail as symptom,
    checked.blame,
    fault_id(diagnosis.operator, diagnosis.culprit) as fault,
    diagnosis.* exclude (run_id, case_id, failure),
    bisected.first_bad,
    bisected.run_id as bisection,
    case
        when diagnosis.minimal is not null
            then 'artifacts/' || result.run_id || '/' || result.case_id || '-bug-report.md'
    end as bug_report,
    result.log
from raw.results as result
inner join staging.case_columns as cases using (run_id, case_id)
inner join accuracy as checked using (run_id, case_id)
left join raw.diagnosis as diagnosis using (run_id, case_id)
left join bisected on result.case_id = bisected.case_id and cases.device = bisected.device
where result.stage = 'diagnose' and checked.status != 'pass';
