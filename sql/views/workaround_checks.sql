-- One row per run and passing case for which the minimal script of an earlier diagnosis was run again. See
-- docs/reports.md.
-- - If `is_needed` is false, the script passes on this run's torch, so the workaround can be removed.
-- Reads raw.workaround_check and raw.diagnosis.
create or replace view workaround_checks as
select
    cases.*,
    run.torch_version,
    checked.is_needed,
    checked.diagnosed_run,
    diagnosed.torch_version as diagnosed_torch,
    fault_id(diagnosis.operator, diagnosis.culprit) as fault,
    diagnosis.operator,
    diagnosis.culprit,
    diagnosis.workaround
from raw.workaround_check as checked
inner join staging.case_columns as cases using (run_id, case_id)
inner join runs as run using (run_id)
inner join runs as diagnosed on checked.diagnosed_run = diagnosed.run_id
inner join raw.diagnosis on checked.diagnosed_run = diagnosis.run_id and checked.case_id = diagnosis.case_id;
