-- One row per run and planned case.
-- - `spec` is how the model was named in the config or on the command line.
-- - `source_hash` changes when the model's source code does.
-- Reads raw.cases, and what the load or watch stage found.
create or replace view cases as
select
    planned.run_id,
    planned.case_id,
    planned.model,
    run.device,
    coalesce(loaded.batch_size, planned.batch_size) as batch_size,
    planned.mode,
    planned.dtype,
    planned.variant,
    planned.suite,
    planned.spec,
    loaded.parameters as parameter_count,
    loaded.input_shapes,
    coalesce(loaded.source_hash, watched.source_hash) as source_hash
from raw.cases as planned
inner join raw.runs as run using (run_id)
left join raw.load as loaded using (run_id, case_id)
left join raw.program as watched using (run_id, case_id);
