-- One row per run and watched program. See docs/watch.md.
-- - `run_s` is the program's time without compiling (`compile_s`) and checking (`checking_s`).
-- - `step_ms` is the time from one call of its busiest compiled function to the next.
-- - `speedup` is that of its timed functions together, without their backward passes.
-- Reads raw.results and raw.program.
create or replace view programs as
select
    cases.*,
    result.status,
    result.detail,
    seen.command,
    seen.exit_code,
    seen.seconds,
    seen.compile_s,
    seen.checking_s,
    seen.run_s,
    seen.compiled_calls,
    seen.checked_calls,
    total_count(seen.breaks) as graph_breaks,
    total_count(seen.recompiles) as recompiles,
    seen.eager_fallbacks,
    list_sum([each['cache_hits'] for each in seen.functions])::integer as cache_hits,  -- noqa: RF02
    list_sum([each['cache_misses'] for each in seen.functions])::integer as cache_misses,  -- noqa: RF02
    seen.step_ms,
    seen.speedup
from raw.results as result
inner join staging.case_columns as cases using (run_id, case_id)
left join raw.program as seen using (run_id, case_id)
where result.stage = 'watch';
