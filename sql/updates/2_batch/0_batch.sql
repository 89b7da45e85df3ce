-- Chooses the next runs to judge: the oldest unjudged runs of one track, up to a limit that bounds memory.
-- Takes: `runs`, and the variables `max_cases` and `max_runs`.
-- Yields: the temp table `batch`, which numbers them as nights, and their rows in staging.nights.
create or replace temp table batch as
with waiting as (
    from runs anti join staging.nights using (run_id)
    where experiment is null
    qualify track = min(track) over ()
),

sizes as (
    select
        run_id,
        count(*) as size
    from raw.planned
    semi join waiting using (run_id)
    group by run_id
)

select
    ((select coalesce(max(night), 0) from staging.nights) + row_number() over oldest_first)::integer as night,
    waiting.*,
    stored.config -> 'regressions' -> 'min_change' as min_change
from waiting
inner join raw.runs as stored using (run_id)
left join sizes using (run_id)
window oldest_first as (order by waiting.ordered_at, run_id)
qualify
    coalesce(sum(size) over oldest_first, 0) - coalesce(size, 0) < getvariable('max_cases')
    and row_number() over oldest_first <= getvariable('max_runs');

insert into staging.nights by name
select
    night,
    run_id,
    track,
    started_at,
    ordered_at
from batch
order by night;
