-- One row per run, case and exact metric. A stage that an earlier failure kept the case from has none.
create or replace view staging.exact_values as
select
    run_id,
    case_id,
    stage || '_status' as metric,
    status_value(status) as value,
    status,
    detail
from raw.results
where blocked_by is null and stage != 'environment'
union all
select
    run_id,
    case_id,
    unnest(['graph_breaks', 'recompiles', 'pct_ops']) as metric,
    unnest([occurrences(breaks), occurrences(recompiles), captured_ops / nullif(total_ops, 0)]) as value,
    null as status,
    null as detail
from raw.coverage;
