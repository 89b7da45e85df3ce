-- One row per run and case of the accuracy stage. See docs/accuracy.md.
-- - `kind`, `tensor` and `call` say what differed from eager, and in which call. `rank` is the rank at fault, if there
--   are several.
-- - `error` and `eager_error` are the relative errors of the compiled and the eager results.
-- - `blame` is the compiler layer that caused the failure, and `repro` is the path of a script that reproduces it.
-- - `quantization_error` is the relative error in the outputs that quantizing itself causes. `quantized_share` is the
--   share of the weights that were quantized.
-- Reads raw.results and raw.accuracy.
create or replace view accuracy as
select
    result.run_id,  -- not that of `cases`, or DuckDB would not push a filter on it into the joins below
    cases.* exclude (run_id),
    result.status,
    result.detail,
    measured.kind,
    measured.tensor,
    measured.call,
    measured.error,
    measured.eager_error,
    measured.reference,
    measured.warning,
    measured.blame,
    measured.repro,
    result.log,
    measured.rank,
    measured.quantization_error,
    measured.quantized_share,
    result.reused_from
from raw.results as result
inner join staging.case_columns as cases using (run_id, case_id)
left join raw.accuracy as measured using (run_id, stage, case_id)
where result.stage = 'accuracy';
