-- Gives each new change its verdict.
-- Takes: `dated`, `found`, `points` and staging.machine_levels.
-- Yields: rows of staging.changes. The verdict is `environment` if the machine's own change explains it, `suspect` if
-- the evidence is too weak, `flaky` if the series keeps flipping, and otherwise `raised`.
insert into staging.changes by name
with times as (
    select
        series_id,
        position,
        machine_levels.level as machine_level
    from points
    inner join staging.machine_levels using (night)
    where kind = 'time'
),

-- The points on either side of each change: those of its baseline, and those of its new level.
compared_points as (
    select
        series_id,
        position,
        baseline_to,
        unnest(generate_series(baseline_from, baseline_to) || generate_series(position - span + 1, position)) as member
    from dated
    where rule != 'exact'
),

-- How much the machine's own speed changed between those two groups.
machine_moves as (
    select
        compared.series_id,
        compared.position,
        median(machine_level) filter (where member > baseline_to)
        - median(machine_level) filter (where member <= baseline_to) as machine_move
    from compared_points as compared
    inner join times on compared.series_id = times.series_id and compared.member = times.position
    group by all
),

explained as (
    select
        series_id,
        position,
        direction * machine_move > $machine_min_change as machine_moved_too,
        $machine_effect * abs(machine_move) as machine_share,
        $machine_effect_sigmas * sigma / sqrt(span) as noise_share,
        machine_moved_too and abs(level - baseline) < machine_share + noise_share as is_explained_by_machine
    from dated
    inner join machine_moves using (series_id, position)
),

-- The changes of series that have changed often of late.
restless as (
    select
        dated.series_id,
        dated.position,
        dated.span,
        dated.direction,
        dated.level
    from dated
    inner join found as earlier
        on
            dated.series_id = earlier.series_id and dated.position > earlier.position
            and earlier.position - earlier.span + 1 > dated.position - $flaky_points
    anti join staging.outliers
        on earlier.series_id = outliers.series_id and earlier.night = outliers.night and dated.night >= outliers.found
    where earlier.rule != 'suspect'
    group by all
    having count(*) >= $flaky_changes
),

looked_back as (
    select
        *,
        position - span - unnest(range($flaky_points)) as member
    from restless
),

-- A restless series is flaky only at a level that it has reached before.
flaky as (
    select
        restless.series_id,
        restless.position,
        true as is_flaky
    from looked_back as restless
    inner join points as earlier on restless.series_id = earlier.series_id and restless.member = earlier.position
    inner join points as newest on restless.series_id = newest.series_id and restless.position = newest.position
    inner join batch on newest.night = batch.night
    where
        direction * if(newest.is_mismatch, newest.score, level) <= direction * earlier.score
        -- A wrong result that we measured is never flaky: one that comes and goes, as from a race, is still wrong.
        and not (newest.is_mismatch and batch.runner != 'import')
    group by all
)

select
    dated.night,
    dated.series_id,
    dated.direction,
    case
        when rule = 'confirmed' then 'raised'
        when is_explained_by_machine then 'environment'
        when rule = 'suspect' then 'suspect'
        when is_flaky then 'flaky'
        else 'raised'
    end as verdict,
    dated.rule,
    from_score(baseline, newest.kind, newest.worse) as baseline,
    if(span = 1, newest.value, from_score(dated.level, newest.kind, newest.worse)) as value,
    dated.sigma,
    machine_levels.level as machine_level,
    before.night as last_before,
    after.night as first_after,
    level_start.night as level_from,
    dated.span
from dated
left join explained using (series_id, position)
left join flaky using (series_id, position)
inner join staging.machine_levels using (night)
inner join points as newest on dated.series_id = newest.series_id and dated.position = newest.position
inner join points as before on dated.series_id = before.series_id and dated.began - 1 = before.position
inner join points as after on dated.series_id = after.series_id and dated.began = after.position
inner join points as level_start
    on dated.series_id = level_start.series_id and dated.position - dated.span + 1 = level_start.position
where not (rule = 'suspect' and verdict = 'environment')
order by dated.night, dated.series_id;

-- A flaky series that has stopped flipping, and stayed bad, is raised after all.
insert into staging.changes by name
select changes.* replace (later.night as night, 'raised' as verdict, 'stuck' as rule)
from staging.changes
inner join found as flip using (series_id, night)
inner join points as later on flip.series_id = later.series_id and flip.position + $stuck_points = later.position
anti join found as next_change
    on
        flip.series_id = next_change.series_id and next_change.rule != 'suspect'
        and next_change.position between flip.position + 1 and later.position
where changes.verdict = 'flaky' and changes.direction = 1 and later.is_new;
