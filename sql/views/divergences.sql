-- One row per comparison, program and rank on which its numbers first part. `run_id` is the head run. See
-- docs/compare.md.
-- - `step` counts the optimizer's steps from 1, or the function's calls if the program has no optimizer.
-- - `is_expected` is true for a program of the config whose own source differs between the two sides.
-- Reads raw.numbers.
create or replace view divergences as
with parted as (
    select
        run_id,
        case_id,
        is_expected,
        unnest(divergences, recursive := true)
    from raw.numbers
)

select
    cases.*,
    runs.base_run,
    parted.* exclude (run_id, case_id)
from parted
inner join raw.runs using (run_id)
inner join staging.case_columns as cases using (run_id, case_id);
