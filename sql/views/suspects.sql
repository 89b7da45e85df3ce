-- One row per series whose latest point is a suspicion: it looks worse, and has been neither raised nor cleared.
create or replace view suspects as
with latest as (
    select
        series_id,
        max(night) as night
    from staging.points
    group by series_id
)

select suspicions.*
from suspicions
inner join staging.nights using (run_id)
semi join latest using (series_id, night);
