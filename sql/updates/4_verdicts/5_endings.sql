-- Ends the episodes whose series is back at its old baseline: a regression has recovered, or an improvement is lost.
-- Takes: `points`, `judged`, staging.changes and staging.outliers.
-- Yields: rows of staging.endings.

-- An improvement that rested on an outlier ends when that is found.
insert into staging.endings
select
    series_id,
    night,
    outliers.found
from staging.outliers
semi join (from staging.changes where verdict = 'raised') using (series_id, night)
anti join staging.standing_endings using (series_id, night);

-- Scores are multiplied by the episode's direction here, so that lower always means nearer the old baseline.
insert into staging.endings
with later_points as (
    select
        changes.series_id,
        changes.night,
        points.night as ended,
        points.kind,
        direction * to_score(changes.baseline, kind, worse, min_amount) as old_level,
        direction * to_score(changes.value, kind, worse, min_amount) - old_level as size,
        -- If the machine itself has become faster or slower since then, that is no recovery.
        if(kind = 'time', machine.level - changes.machine_level, 0) as machine_move,
        direction * (judged.level - machine_move) - old_level as remains,
        greatest(ln(1 + min_change), $recovered_sigmas * changes.sigma) as too_small_to_report,
        if(kind = 'exact', 0, least($recovered_fraction * size, too_small_to_report)) as may_remain
    from staging.changes
    anti join staging.standing_endings using (series_id, night)
    inner join points on changes.series_id = points.series_id and changes.night < points.night
    inner join judged on points.series_id = judged.series_id and points.position = judged.position
    inner join staging.machine_levels as machine on points.night = machine.night
    where changes.verdict = 'raised'
)

select
    later.series_id,
    later.night,
    later.ended
from later_points as later
left join staging.outliers on later.series_id = outliers.series_id and later.ended = outliers.night
where remains <= may_remain
window episode as (partition by later.series_id, later.night)
-- An end at an outlier does not stand. So all ends are kept up to the first that is at no outlier, if there is one.
qualify coalesce(later.ended <= min(later.ended) filter (where outliers.found is null) over episode, true);
