-- Give imported runs the rows that a measured run has. A later import may have added to a run, so start afresh.
create or replace temp table given as
select * from raw.imported
where run_id in (select touched.run_id from touched);

delete from raw.cases where run_id in (select given.run_id from given);
delete from raw.planned where run_id in (select given.run_id from given);
delete from raw.results where run_id in (select given.run_id from given);
delete from raw.load where run_id in (select given.run_id from given);
delete from staging.imported where run_id in (select given.run_id from given);

-- Where two files disagree, the earlier stage is believed. The batch size is that of the timing.
insert into raw.cases by name
select
    run_id,
    case_id,
    model,
    mode,
    dtype,
    variant,
    min(suite) as suite,
    coalesce(max(batch_size) filter (where stage = 'performance'), max(batch_size)) as batch_size
from given
group by all;

insert into staging.imported
with entries as (
    select
        run_id,
        case_id,
        stage,
        unnest(map_keys(measures)) as metric,
        unnest(map_values(measures)) as value
    from given
),

believed as (
    select
        run_id,
        case_id,
        metric,
        arg_min(value, list_position(['coverage', 'accuracy', 'performance'], stage)) as value
    from entries
    group by all
)

select
    run_id,
    case_id,
    map_from_entries(list((metric, value))) as measures
from believed
group by all
order by run_id;

-- The harness's accuracy and performance files also count graph breaks, which `coverage` shows.
create or replace temp table given_stages as
with stages as (
    select
        run_id,
        stage,
        case_id,
        planned_only,
        status,
        detail
    from given
    union all by name
    select
        run_id,
        'coverage' as stage,
        case_id,
        false as planned_only
    from given
    where list_has_any(map_keys(measures), ['graph_breaks', 'calls_captured', 'unique_graphs'])
)

select
    run_id,
    stage,
    case_id,
    bool_and(planned_only) as planned_only,
    coalesce(max(status), 'pass') as status,
    max(detail) as detail
from stages
group by all
order by run_id;

insert into raw.planned
select
    run_id,
    stage,
    case_id
from given_stages;

insert into raw.results by name
select * exclude (planned_only) from given_stages
where not planned_only;
