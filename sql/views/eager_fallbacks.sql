-- One row per run, case and operator that Inductor left to eager.
create or replace view eager_fallbacks as
with fallbacks as (
    select
        run_id,
        case_id,
        unnest(map_keys(fallbacks)) as operator,
        unnest(map_values(fallbacks)) as count
    from raw.compilation
    where cache = 'cold'
)

select
    cases.run_id,
    cases.case_id,
    cases.model,
    cases.device,
    cases.batch_size,
    cases.mode,
    cases.dtype,
    cases.variant,
    fallbacks.operator,
    fallbacks.count
from fallbacks
inner join cases using (run_id, case_id);
