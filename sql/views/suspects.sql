-- One row per series whose latest point is a suspicion: it looks worse, and has been neither raised nor cleared.
create or replace view suspects as
with latest as (
    select
        series_id,
        max(night) as night
    from staging.points
    group by series_id
)

select
    suspicions.run_id,
    suspicions.started_at,
    suspicions.track,
    suspicions.series_id,
    suspicions.case_id,
    suspicions.model,
    suspicions.device,
    suspicions.batch_size,
    suspicions.mode,
    suspicions.dtype,
    suspicions.variant,
    suspicions.stage,
    suspicions.metric,
    suspicions.baseline,
    suspicions.value,
    suspicions.change,
    suspicions.previous_run
from suspicions
inner join staging.nights using (run_id)
semi join latest using (series_id, night)
where suspicions.confirmation is distinct from 'refuted';
