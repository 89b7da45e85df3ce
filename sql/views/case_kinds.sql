-- One row per run and planned case, whether or not it has a result.
-- - `kind` is model, kernel, exporter, program or campaign.
-- Reads raw.planned, and the kind of case that each stage takes from registry.stages.
create or replace view case_kinds as
select distinct
    planned.run_id,
    planned.case_id,
    stages.case_kind as kind
from raw.planned
inner join registry.stages using (stage)
where
    stages.case_kind is not null
    -- Profile and tune take programs too, but only after the watch stage.
    and (planned.stage = 'watch' or (planned.run_id, planned.case_id) not in (
        select (watched.run_id, watched.case_id) from raw.planned as watched
        where watched.stage = 'watch'
    ));
