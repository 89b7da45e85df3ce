-- One row per run, watched program, compiled function and rank. See docs/watch.md.
-- - `limit_call` is the call that hit the recompile limit.
-- - `eager_ms`, `compiled_ms` and `speedup` are for one call, without its backward pass.
-- - `called_by` is set for a target of `watch --compile`: the test, or the line, whose call was checked first.
-- Reads raw.program.
create or replace view program_functions as
with seen as (
    select
        run_id,
        case_id,
        unnest(functions, recursive := true)
    from raw.program
)

select
    cases.*,
    seen.* exclude (run_id, case_id)
from seen
inner join staging.case_columns as cases using (run_id, case_id);
