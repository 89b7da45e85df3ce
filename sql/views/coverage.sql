-- One row per run and case of the coverage stage. See docs/measurements.md.
-- - `graphs` and `graph_calls` count the graphs in one step, and the calls of them.
-- - `pct_ops` and `pct_time` are the shares of the operators and of their time that Dynamo captured, from 0 to 1.
-- - `recompiles_per_length` is the number of graphs that each prompt after the first adds, in the mode `generate`.
-- Reads raw.coverage, or an import.
create or replace view coverage as
select
    result.run_id,  -- not that of `cases`, or DuckDB would not push a filter on it into the joins below
    cases.* exclude (run_id),
    result.status,
    result.detail,
    coalesce(measured.graphs, imported.measures['graphs']::integer) as graphs,
    coalesce(measured.graph_calls, imported.measures['graph_calls']::integer) as graph_calls,
    coalesce(measured.captured_ops, imported.measures['captured_ops']::integer) as captured_ops,
    coalesce(measured.total_ops, imported.measures['total_ops']::integer) as total_ops,
    coalesce(measured.captured_ops / nullif(measured.total_ops, 0), imported.measures['pct_ops']) as pct_ops,
    coalesce(measured.captured_us / nullif(measured.total_us, 0), imported.measures['pct_time']) as pct_time,
    coalesce(measured.calls_captured, imported.measures['calls_captured']::integer) as calls_captured,
    coalesce(measured.unique_graphs, imported.measures['unique_graphs']::integer) as unique_graphs,
    coalesce(total_count(measured.breaks), imported.measures['graph_breaks']::integer) as graph_breaks,
    coalesce(len(measured.breaks), imported.measures['unique_graph_breaks']::integer) as unique_graph_breaks,
    coalesce(measured.autograd_captures, imported.measures['autograd_captures']::integer) as autograd_captures,
    coalesce(measured.autograd_compiles, imported.measures['autograd_compiles']::integer) as autograd_compiles,
    coalesce(cold.cudagraph_skips, imported.measures['cudagraph_skips']::integer) as cudagraph_skips,
    coalesce(total_count(measured.recompiles), imported.measures['recompiles']::integer) as recompiles,
    coalesce(len(measured.skipped_frames), imported.measures['skipped_frames']::integer) as skipped_frames,
    coalesce(cardinality(cold.fallbacks)::integer, imported.measures['eager_fallbacks']::integer) as eager_fallbacks,
    measured.recompiles_per_length,
    result.reused_from
from raw.results as result
inner join staging.case_columns as cases using (run_id, case_id)
left join raw.coverage as measured using (run_id, case_id)
left join staging.imported as imported using (run_id, case_id)
left join raw.compilation as cold
    on result.run_id = cold.run_id and result.case_id = cold.case_id and cold.cache = 'cold'
where result.stage = 'coverage';
