-- Add tonight to the history, and to what each series remembers.
insert into staging.points
select
    night,
    series_id,
    value,
    batch_size,
    code,
    from_badness(expected, kind, worse) as expected,
    sigma
from tonight
order by series_id;

create or replace temp table memory as
with new_levels as (
    select
        series_id,
        level_from,
        span
    from staging.changes
    where night = getvariable('night') and verdict != 'suspect' and rule != 'stuck'
)

select
    series_id,
    xs,
    nights,
    code,
    if(span is null, starts, list_prepend(level_from, starts[:67])) as starts,
    if(span is null, list_append(anchor, x)[:30], list_reverse(list_slice(xs, 1, span))) as anchor
from tonight
left join new_levels using (series_id)
union all
select * from memory
anti join tonight using (series_id);
