-- One row per place at which a comparison's head broke a graph, in a case that has more breaks than in its base.
-- Left out are those that the base has as often, for that reason and in a file of that name: lines and folders move.
create or replace view new_graph_breaks as
with places as (
    select
        *,
        parse_filename(file) as file_name,
        sum(count) over (partition by run_id, case_id, reason, file_name) as alike
    from graph_breaks
    where run_id in (
        select runs.run_id from raw.runs
        where runs.kind is not null
    )
)

select
    head.run_id,
    comparisons.base_run,
    head.case_id,
    head.model,
    head.device,
    head.batch_size,
    head.mode,
    head.dtype,
    head.variant,
    head.reason,
    head.file,
    head.line,
    head.count
from places as head
inner join comparisons using (run_id, case_id)
anti join places as base
    on
        comparisons.base_run = base.run_id and head.case_id = base.case_id and head.reason = base.reason
        and head.file_name is not distinct from base.file_name and head.alike <= base.alike
where comparisons.metric = 'graph_breaks' and comparisons.verdict = 'worse';
