-- One row per run, watched program and finding. See docs/watch.md.
-- - `call` is the number of the function's call, counted from 1.
-- - `cure` is the usual fix, where one is known. `saved_case` is the failing call, saved as a model file.
-- - `seconds` is what a graph break, a recompile or running in eager cost. For a break, that is the repeated tracing
--   and the time from the break to the next graph in every call.
-- Reads raw.program.
create or replace view program_findings as
with seen as (
    select
        run_id,
        case_id,
        unnest(findings, recursive := true)
    from raw.program
)

select
    cases.*,
    seen.* exclude (run_id, case_id)
from seen
inner join staging.case_columns as cases using (run_id, case_id);
