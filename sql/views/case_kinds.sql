-- One row per run and planned case, with or without a result. `kind` is model, kernel or exporter.
create or replace view case_kinds as
select distinct
    run_id,
    case_id,
    case stage when 'microbench' then 'kernel' when 'exporters' then 'exporter' else 'model' end as kind
from raw.planned
where stage != 'environment';
