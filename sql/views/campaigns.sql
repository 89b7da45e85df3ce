-- One row per run and variant of the fuzz stage. See docs/finding-faults.md.
-- - `programs` counts those that were checked with the variant's own backend, and not only screened.
-- - `cpu_s` is the processor time of the whole campaign, with reducing its failures.
-- - `failures` counts the programs that failed, and `faults` the causes among them that no earlier run had found. Each
--   fault is a case of the suite `fuzz`, with rows in `accuracy` and `diagnoses`.
-- Reads raw.results and raw.campaign.
create or replace view campaigns as
select
    result.run_id,
    result.case_id,
    cases.device,
    cases.variant,
    result.status,
    result.detail,
    campaign.* exclude (run_id, case_id)
from raw.results as result
inner join cases using (run_id, case_id)
left join raw.campaign using (run_id, case_id)
where result.stage = 'fuzz';
