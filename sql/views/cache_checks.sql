-- One row per run, case and scenario of the cache stage. See docs/measurements.md.
-- - `status` is miss or bypass if the results were right, but the cache should have been hit. `reason` says why.
-- - `hits`, `misses` and `bypasses` count graphs in AOTAutograd's cache.
-- - `warm_compile_s` is the compile time of the first call.
-- Reads raw.cache_check.
create or replace view cache_checks as
with scenarios as (
    select
        run_id,
        case_id,
        unnest(scenarios, recursive := true)
    from raw.cache_check
)

select
    cases.*,
    scenarios.* exclude (run_id, case_id)
from scenarios
inner join staging.case_columns as cases using (run_id, case_id);
