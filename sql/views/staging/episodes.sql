-- One row per raised change, worse or better, from staging.described_changes, with its causes and its end.
-- Its ids are hashes of names and not counters, so they stay the same when the database is rebuilt.
-- If its first run changes, staging.kept_ids holds the ids that it had.
create or replace view staging.episodes as
with changes as (
    select
        *,
        episode_id(series_key, after_run) as derived_episode,
        left(md5(concat(track, device, case_id, after_run)), 10) as derived_finding
    from staging.described_changes
    where verdict = 'raised'
)

select
    changes.*,
    coalesce(kept_episode.id, changes.derived_episode) as episode,
    coalesce(kept_finding.id, changes.derived_finding) as finding,
    causes.* exclude (series_id, night),
    before.torch_version as before_torch,
    after.torch_version as after_torch,
    before.torch_git as before_git,
    after.torch_git as after_git,
    endings.ended,
    ending.run_id as ended_run
from changes
inner join staging.causes using (series_id, night)
inner join runs as before on changes.before_run = before.run_id
inner join runs as after on changes.after_run = after.run_id
left join staging.standing_endings as endings using (series_id, night)
left join staging.nights as ending on endings.ended = ending.night
left join staging.kept_ids as kept_episode
    on kept_episode.kind = 'episode' and changes.derived_episode = kept_episode.derived
left join staging.kept_ids as kept_finding
    on kept_finding.kind = 'finding' and changes.derived_finding = kept_finding.derived;
