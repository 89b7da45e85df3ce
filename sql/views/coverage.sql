-- One row per run and case of the coverage stage.
create or replace view coverage as
select
    cases.run_id,
    cases.case_id,
    cases.model,
    cases.device,
    cases.batch_size,
    cases.mode,
    cases.dtype,
    cases.variant,
    result.status,
    result.detail,
    seen.graphs,
    seen.graph_calls,
    seen.captured_ops,
    seen.total_ops,
    seen.captured_ops / nullif(seen.total_ops, 0) as pct_ops,
    seen.captured_us / nullif(seen.total_us, 0) as pct_time,
    seen.calls_captured,
    seen.unique_graphs,
    occurrences(seen.breaks) as graph_breaks,
    len(seen.breaks) as unique_graph_breaks,
    seen.autograd_captures,
    seen.autograd_compiles,
    cold.cudagraph_skips,
    occurrences(seen.recompiles) as recompiles,
    len(seen.skipped_frames) as skipped_frames,
    cardinality(cold.fallbacks) as eager_fallbacks
from raw.results as result
inner join cases using (run_id, case_id)
left join raw.coverage as seen using (run_id, case_id)
left join raw.compilation as cold
    on result.run_id = cold.run_id and result.case_id = cold.case_id and cold.cache = 'cold'
where result.stage = 'coverage';
