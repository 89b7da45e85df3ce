-- One row per suspect that was measured again, against the environment of `good_run`.
-- `verdict` is confirmed, refuted or undecided. The changes are those of that comparison, not the night's.
create or replace view confirmations as
select
    rechecks.run_id,
    cases.case_id,
    cases.model,
    cases.device,
    cases.batch_size,
    cases.mode,
    cases.dtype,
    cases.variant,
    rechecks.metric,
    rechecks.verdict,
    rechecks.change,
    rechecks.change_low,
    rechecks.change_high,
    rechecks.rounds,
    rechecks.good_run,
    rechecks.measured_run,
    rechecks.detail
from staging.rechecks
inner join cases using (run_id, case_id);
