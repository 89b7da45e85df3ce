-- Finds the regressions that each acceptance covers.
-- Takes: raw.accepted and staging.episodes.
-- Yields: staging.accepted_episodes, written afresh.
-- An import or a retraction can split an episode or join two, and only one can then have the note's id. So a note
-- also covers an episode of the same series, in the same period, that spans much the same values.
-- A note of release 0.1 has only the id. It is looked for among the ids that each episode's first runs would give.
delete from staging.accepted_episodes;

insert into staging.accepted_episodes
with worsenings as (
    select
        episodes.*,
        coalesce(ending.ordered_at, 'infinity') as ended_at
    from staging.episodes
    left join staging.nights as ending on episodes.ended = ending.night
    where episodes.direction = 1
),

changes as (
    select
        position,
        unnest(change)
    from raw.accepted
),

ids_only as (
    from raw.accepted
    anti join worsenings using (episode)
    where accepted.change is null
)

select
    accepted.position,
    episode
from raw.accepted
semi join worsenings using (episode)
union
select
    changes.position,
    worsenings.episode
from changes
inner join worsenings on changes.series_key = hex(worsenings.series_key)
where
    worsenings.began > coalesce(changes.previous_since, '-infinity') and worsenings.began <= changes.until
    and worsenings.ended_at > changes.since
    and spans_overlap(changes.baseline, changes.value, worsenings.baseline, worsenings.value)
union
select
    ids_only.position,
    arg_max(worsenings.episode, worsenings.began) as episode
from worsenings
inner join staging.nights
    on
        worsenings.track = nights.track and worsenings.began < nights.ordered_at
        and nights.ordered_at < least(worsenings.ended_at, worsenings.began + to_days($accepted_search_days))
inner join ids_only on ids_only.episode = episode_id(worsenings.series_key, nights.run_id)
group by ids_only.position;
