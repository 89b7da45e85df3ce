-- Adds the batch's points to the history.
-- Takes: `new_points`, `points`, `judged` and `noisy_points`.
-- Yields: rows of staging.points.
insert into staging.points by name
with expectations as (
    select
        series_id,
        points.night,
        from_score(judged.expected, points.kind, points.worse) as expected,
        noisy_points.sigma
    from judged
    inner join points using (series_id, position)
    left join noisy_points using (series_id, position)
)

select
    night,
    series_id,
    value,
    is_mismatch,
    batch_size,
    code,
    noise,
    sigma,
    expected
from new_points
left join expectations using (series_id, night)
order by night, series_id;
