-- Finds the changes of the metrics that have no noise: each point is compared with the one before.
-- Takes: `points`.
-- Yields: rows of `judged` and `found`.
-- All failures have the value 0. But a mismatch that follows another failure is a change, since it is the worst one.
create or replace temp table exact_points as
select
    *,
    to_score(value, kind, worse, min_amount) as level,
    lag(level) over in_order as expected,
    is_mismatch and not lag(is_mismatch) over in_order as is_new_mismatch
from points
where kind = 'exact'
window in_order as (partition by series_id order by position)
qualify is_new;

insert into judged by name
select
    series_id,
    position,
    expected,
    score as level
from exact_points;

insert into found by name
select
    series_id,
    night,
    position,
    'exact' as rule,
    if(is_new_mismatch, 1, sign(level - expected)) as direction,
    1 as span,
    expected as baseline,
    level
from exact_points
where
    is_new_mismatch
    or (level != expected and is_worth_reporting(expected, level, kind, worse, min_change, min_amount));
