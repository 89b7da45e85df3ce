-- One row per suspect that was measured again, with the latest verdict on it.
create or replace view staging.rechecks as
with latest as (
    select * exclude (position) from raw.confirmation
    qualify row_number() over (partition by run_id, case_id, metric order by position desc) = 1
)

select
    latest.*,
    runs.track
from latest
inner join raw.runs using (run_id);
