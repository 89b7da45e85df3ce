-- One row per run, planned stage and case. `status` is missing if there is no result. Gates and reports read
-- `is_excused` to tell whether a case that did not pass counts against the run. It is true for:
--   a case that the user chose to skip, in the config or in the harness whose results were imported
--   a program that ran compiled code as it should, with checking turned off
--   a case that a bisection did not need, and a kernel's backend that cannot run on this machine
create or replace view staging.planned_results as
select
    planned.run_id,
    planned.stage,
    planned.case_id,
    coalesce(result.status, 'missing') as status,
    result.detail,
    result.seconds,
    result.blocked_by,
    coalesce(
        case result.status
            when 'skipped'
                then
                    cases.skip is not null or run.runner = 'import' or run.kind = 'bisect'
                    or planned.stage = 'microbench'
            when 'inconclusive'
                then
                    (run.config -> 'watch' ->> 'check') = 'false' and watched.compiled_calls > watched.eager_fallbacks
                    and watched.exit_code is not null and watched.was_interrupted is not true
        end,
        false
    ) as is_excused
from raw.planned
inner join raw.runs as run using (run_id)
left join raw.results as result using (run_id, stage, case_id)
left join raw.cases using (run_id, case_id)
left join raw.program as watched using (run_id, case_id);
