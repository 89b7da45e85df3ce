-- Keeps what holds up to each series' first change, and moves its cursor there. The points after it belong to a new
-- level, and the next pass judges them.
-- Takes: `ahead` and `first_changes`.
-- Yields: rows of `found` and `judged`, and new `cursors`.
insert into found by name
select * from first_changes;

create or replace temp table cursors as
select
    series_id,
    coalesce(first_changes.position, cursors.judged_to + $lookahead_points) as judged_to,
    cursors.last_position
from cursors
left join first_changes using (series_id);

insert into judged by name
select
    series_id,
    position,
    ahead.expected,
    ahead.baseline_length,
    coalesce(first_changes.level, ahead.lately) as level
from ahead
inner join cursors using (series_id)
left join first_changes using (series_id, position)
where ahead.is_due and position <= cursors.judged_to;

delete from cursors
where judged_to >= last_position;
