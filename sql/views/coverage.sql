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
    coalesce(seen.graphs, given.measures['graphs']::integer) as graphs,
    coalesce(seen.graph_calls, given.measures['graph_calls']::integer) as graph_calls,
    coalesce(seen.captured_ops, given.measures['captured_ops']::integer) as captured_ops,
    coalesce(seen.total_ops, given.measures['total_ops']::integer) as total_ops,
    coalesce(seen.captured_ops / nullif(seen.total_ops, 0), given.measures['pct_ops']) as pct_ops,
    coalesce(seen.captured_us / nullif(seen.total_us, 0), given.measures['pct_time']) as pct_time,
    coalesce(seen.calls_captured, given.measures['calls_captured']::integer) as calls_captured,
    coalesce(seen.unique_graphs, given.measures['unique_graphs']::integer) as unique_graphs,
    coalesce(occurrences(seen.breaks), given.measures['graph_breaks']::integer) as graph_breaks,
    coalesce(len(seen.breaks), given.measures['unique_graph_breaks']::integer) as unique_graph_breaks,
    coalesce(seen.autograd_captures, given.measures['autograd_captures']::integer) as autograd_captures,
    coalesce(seen.autograd_compiles, given.measures['autograd_compiles']::integer) as autograd_compiles,
    coalesce(cold.cudagraph_skips, given.measures['cudagraph_skips']::integer) as cudagraph_skips,
    coalesce(occurrences(seen.recompiles), given.measures['recompiles']::integer) as recompiles,
    coalesce(len(seen.skipped_frames), given.measures['skipped_frames']::integer) as skipped_frames,
    coalesce(cardinality(cold.fallbacks)::integer, given.measures['eager_fallbacks']::integer) as eager_fallbacks
from raw.results as result
inner join cases using (run_id, case_id)
left join raw.coverage as seen using (run_id, case_id)
left join staging.imported as given using (run_id, case_id)
left join raw.compilation as cold
    on result.run_id = cold.run_id and result.case_id = cold.case_id and cold.cache = 'cold'
where result.stage = 'coverage';
