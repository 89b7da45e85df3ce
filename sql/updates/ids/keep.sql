-- Records the ids that a rebuild would not arrive at, now that all runs are judged.
-- Takes: `published_episodes`, from the database as it was, staging.series and staging.episodes.
-- Yields: rows of staging.kept_ids.
-- An episode's hash depends on its first bad run, which changes if a run is imported or retracted near it. So a new
-- episode takes the id of one that has just gone, if it has the same series and period, and much the same values.
insert into staging.kept_ids
select
    'series' as kind,
    hex(series_key) as derived,
    series_id::varchar as id
from staging.series
where
    series_id != hashed_series_id(hex(series_key), 0)
    and hex(series_key) not in (select kept_ids.derived from staging.kept_ids);

create or replace temp table moved as
with gone as (
    from published_episodes anti join staging.episodes using (episode)
),

appeared as (
    select
        episodes.*,
        coalesce(ending.ordered_at, 'infinity') as ended_at
    from staging.episodes
    anti join published_episodes using (episode)
    left join staging.nights as ending on episodes.ended = ending.night
),

pairs as (
    select
        appeared.derived_episode,
        appeared.derived_finding,
        appeared.finding as new_finding,
        appeared.began,
        gone.episode,
        gone.finding
    from gone
    inner join appeared on gone.series_key = hex(appeared.series_key) and gone.direction = appeared.direction
    where
        gone.began < appeared.ended_at and appeared.began < gone.ended_at
        and spans_overlap(gone.baseline, gone.value, appeared.baseline, appeared.value)
    qualify row_number() over (partition by appeared.episode order by gone.began) = 1
)

select * from pairs
qualify row_number() over (partition by episode order by began) = 1;

-- A finding keeps its id only if all its episodes have moved. Otherwise the id stays with those that have not.
create or replace temp table moved_ids as
with findings as (
    from moved
    anti join staging.episodes using (finding)
    where new_finding not in (select published_episodes.finding from published_episodes)
    qualify row_number() over (partition by finding order by began, episode) = 1
)

select
    'episode' as kind,
    derived_episode as derived,
    episode as id
from moved
union all
select
    'finding' as kind,
    derived_finding as derived,
    min(finding) as id
from findings
group by derived_finding;

delete from staging.kept_ids
where (kind, derived) in (select (moved_ids.kind, moved_ids.derived) from moved_ids);

insert into staging.kept_ids
select * from moved_ids
where derived != id;

-- An import can split an episode again. The part that first had the id then keeps it.
create or replace temp table surplus_ids as
with in_use as (
    select distinct
        unnest(['episode', 'finding']) as kind,
        unnest([derived_episode, derived_finding]) as derived,
        unnest([episode, finding]) as id,
        began
    from staging.episodes
)

select
    kind,
    derived
from in_use
qualify row_number() over (partition by kind, id order by derived != id, began) > 1;

delete from staging.kept_ids
where (kind, derived) in (select (surplus_ids.kind, surplus_ids.derived) from surplus_ids);
