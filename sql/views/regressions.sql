-- One row per episode in which a series got worse. `run_id` is the run that reported it. Later runs change only its
-- state. See docs/regressions.md.
-- - Episodes of one case that began on the same run share a `finding`.
-- - `rule` names the rule that detected the change.
-- - `severity` is 4 for a wrong result, 3 for another failure and 2 for a count. For a noisy metric it is below 2, and
--   grows with the size of the change.
-- - `state` is open, accepted (with a `note`) or recovered (since `recovered_run`).
-- - The `good_` and `bad_` columns, `changed_packages`, `source_changed` and `code_changed` say what differed between
--   `last_good_run` and `first_bad_run`.
-- - `with_accuracy_fix` is true if it began on the run that fixed the case's accuracy. Dynamo often fixes a wrong
--   result by no longer capturing the code.
-- - `confirmed_change` is what a second measurement found. `last_good_version` and `first_bad_version` are the answer
--   of the `bisection`.
-- Reads staging.episodes.
create or replace view regressions as
with notes as (
    select
        covered.episode,
        arg_max(accepted.note, position) as note
    from raw.accepted
    inner join staging.accepted_episodes as covered using (position)
    group by covered.episode
),

accuracy_fixes as (
    select distinct
        case_id,
        first_after
    from staging.described_changes
    where metric = 'accuracy_status' and direction = -1 and value = 1
),

bisected as (
    select
        bisected.finding,
        run_id,
        bisected.last_good,
        bisected.first_bad,
        bisected.untested
    from raw.bisected
    inner join raw.runs using (run_id)
    where bisected.finding is not null
    qualify row_number() over (partition by bisected.finding order by runs.ordered_at desc) = 1
)

select
    episodes.run_id,
    episodes.started_at,
    episodes.episode,
    episodes.finding,
    episodes.track,
    episodes.series_id,
    episodes.case_id,
    episodes.model,
    episodes.device,
    episodes.batch_size,
    episodes.mode,
    episodes.dtype,
    episodes.variant,
    episodes.stage,
    episodes.metric,
    episodes.baseline,
    episodes.value,
    episodes.change,
    episodes.rule,
    case
        when episodes.unit = 'status' and episodes.status = 'mismatch' then 4
        when episodes.unit = 'status' then 3
        when episodes.kind = 'exact' then 2
        else round(2 * (1 - exp(-abs(ln(episodes.value / episodes.baseline)))), 3)
    end as severity,
    episodes.before_run as last_good_run,
    episodes.after_run as first_bad_run,
    episodes.since,
    case
        when episodes.ended is not null then 'recovered'
        when notes.episode is not null then 'accepted'
        else 'open'
    end as state,
    episodes.ended_run as recovered_run,
    notes.note,
    episodes.status,
    episodes.detail,
    episodes.before_torch as good_torch,
    episodes.after_torch as bad_torch,
    episodes.before_git as good_git,
    episodes.after_git as bad_git,
    good.revision as good_revision,
    bad.revision as bad_revision,
    episodes.changed_packages,
    episodes.source_changed,
    episodes.code_changed,
    accuracy_fixes.case_id is not null as with_accuracy_fix,
    confirmations.change as confirmed_change,
    confirmations.change_low as confirmed_low,
    confirmations.change_high as confirmed_high,
    bisected.run_id as bisection,
    bisected.last_good as last_good_version,
    bisected.first_bad as first_bad_version,
    bisected.untested as untested_versions
from staging.episodes
left join notes using (episode)
left join accuracy_fixes using (case_id, first_after)
left join staging.latest_confirmations as confirmations
    on
        episodes.run_id = confirmations.run_id and episodes.case_id = confirmations.case_id
        and episodes.metric = confirmations.metric and episodes.rule = 'confirmed'
left join bisected using (finding)
inner join raw.runs as good on episodes.before_run = good.run_id
inner join raw.runs as bad on episodes.after_run = bad.run_id
where episodes.direction = 1;
