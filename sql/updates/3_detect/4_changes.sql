-- Finds the run on which each candidate began, and gives it a verdict.
-- Takes: `candidates`, `tonight`, staging.machine_levels and the confirmations of this run's suspects.
-- Yields: this run's rows of staging.changes. The verdict is `environment` if the machine's own change explains it,
-- `suspect` if the evidence is too weak, `flaky` if the series keeps flipping, and otherwise `raised`.
-- A wrong result that we measured is never flaky: one that comes and goes, as from a race, is still wrong.
--
-- To date a change, each point votes by how far it has come towards the new level. The change began where the sum
-- of the votes, from the newest point back, is highest.
-- The second statement raises a flaky series that has stopped flipping and stayed bad.
insert into staging.changes by name
with confirmed as (
    select
        series.series_id,
        good.night as good_night
    from staging.latest_confirmations as confirmations
    semi join (from batch where night = getvariable('night')) using (run_id)
    inner join staging.series using (track, case_id, metric)
    inner join staging.nights as good on confirmations.good_run = good.run_id
    where confirmations.verdict = 'confirmed'
),

voted as (
    select
        candidates.* replace (if(rule = 'suspect' and good_night is not null, 'confirmed', rule) as rule),
        confirmed.good_night,
        tonight.* exclude (series_id),
        [
            least(greatest((each - baseline) / shift, -$max_overshoot), 1 + $max_overshoot)
            - if(rule = 'drift', $drift_start_fraction, $step_start_fraction)
            for each in list_slice(trusted_scores, 1, level_length - 1)
        ] as votes,
        [list_sum(list_slice(votes, 1, i)) for i in generate_series(1, len(votes))] as vote_sums
    from candidates
    inner join tonight using (series_id)
    left join confirmed using (series_id)
),

dated as (
    select
        *,
        case
            when rule in ('exact', 'suspect') then 1
            when rule = 'confirmed' then coalesce(list_position(nights, good_night) - 1, 1)
            else list_position(vote_sums, list_max(vote_sums))
        end as points_after,
        nights[points_after] as first_after,
        nights[points_after + 1] as last_before,
        if(rule = 'drift', nights[level_length], nights[span + baseline_length]) as baseline_from,
        len([each for each in level_starts if each >= nights[least(len(nights), $flaky_points)]]) >= $flaky_changes
        and sign(shift) * level
        <= list_max([sign(shift) * each for each in list_slice(scores, span + 1, $flaky_points)]) as is_flaky
    from voted
),

wrong_results as (
    select series.series_id
    from raw.results
    semi join (from batch where night = getvariable('night') and runner != 'import') using (run_id)
    inner join staging.series on results.case_id = series.case_id and results.stage || '_status' = series.metric
    where results.status = 'mismatch'
),

this_machine as (
    from staging.machine_levels
    semi join (from batch where night = getvariable('night')) using (track, device, machine)
),

machine_moves as (
    select
        dated.series_id,
        median(this_machine.level) filter (where this_machine.night >= dated.nights[dated.span])
        - median(this_machine.level) filter (where this_machine.night <= dated.last_before) as machine_move
    from dated
    inner join this_machine on dated.baseline_from <= this_machine.night
    where dated.kind = 'time'
    group by dated.series_id
)

select
    night,
    series_id,
    sign(shift) as direction,
    case
        when rule = 'confirmed' then 'raised'
        when
            sign(shift) * machine_move > $machine_min_change
            and abs(shift) < $machine_effect * abs(machine_move) + $machine_effect_sigmas * sigma / sqrt(span)
            then 'environment'
        when rule = 'suspect' then 'suspect'
        when is_flaky and series_id not in (select wrong_results.series_id from wrong_results) then 'flaky'
        else 'raised'
    end as verdict,
    rule,
    from_score(baseline, kind, worse) as baseline,
    if(span = 1, value, from_score(level, kind, worse)) as value,
    sigma,
    (select arg_max(this_machine.level, this_machine.night) from this_machine) as machine_level,
    last_before,
    first_after,
    nights[least(points_after, span)] as level_from,
    least(points_after, span) as span
from dated
left join machine_moves using (series_id)
where not (rule = 'suspect' and verdict = 'environment');

insert into staging.changes by name
select changes.* replace (tonight.night as night, 'raised' as verdict, 'stuck' as rule)
from staging.changes
inner join tonight on changes.series_id = tonight.series_id and changes.level_from = tonight.level_starts[1]
where
    changes.verdict = 'flaky' and changes.direction = 1 and tonight.level_length = changes.span + $stuck_points
    and tonight.series_id not in (select candidates.series_id from candidates where candidates.rule != 'suspect');
