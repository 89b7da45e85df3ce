-- Date each candidate, and decide whether it is the model's own, the machine's, or one more flip of a flaky case.
insert into staging.changes by name
with confirmed as (
    select
        series.series_id,
        good.night as good_night
    from staging.rechecks
    semi join (from batch where night = getvariable('night')) using (run_id)
    inner join staging.series using (track, case_id, metric)
    inner join staging.nights as good on rechecks.good_run = good.run_id
    where rechecks.verdict = 'confirmed'
),

described as (
    select
        candidates.* replace (if(rule = 'suspect' and good_night is not null, 'confirmed', rule) as rule),
        confirmed.good_night,
        tonight.* exclude (series_id),
        -- How far each point has come towards the new level, less the share from which it counts as having left.
        [
            least(greatest((each - baseline) / shift, -0.5), 1.5) - if(rule = 'drift', 0.25, 0.5)
            for each in list_slice(believed, 1, level_length - 1)
        ] as gains,
        [list_sum(list_slice(gains, 1, i)) for i in generate_series(1, len(gains))] as totals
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
            else list_position(totals, list_max(totals))
        end as moved,
        nights[moved] as first_after,
        nights[moved + 1] as last_before,
        if(rule = 'drift', nights[level_length], nights[span + length]) as baseline_from,
        len([each for each in starts if each >= nights[least(len(nights), 30)]]) >= 4
        and sign(shift) * level <= list_max([sign(shift) * each for each in list_slice(xs, span + 1, 30)]) as is_flaky
    from described
),

this_machine as (
    select
        night,
        level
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
            sign(shift) * machine_move > 0.02
            and abs(shift) < 1.5 * abs(machine_move) + 3 * sigma / sqrt(span) then 'environment'
        when rule = 'suspect' then 'suspect'
        when is_flaky then 'flaky'
        else 'raised'
    end as verdict,
    rule,
    from_badness(baseline, kind, worse) as baseline,
    if(span = 1, value, from_badness(level, kind, worse)) as value,
    sigma,
    (select arg_max(this_machine.level, this_machine.night) from this_machine) as machine_level,
    last_before,
    first_after,
    nights[least(moved, span)] as level_from,
    least(moved, span) as span
from dated
left join machine_moves using (series_id)
where not (rule = 'suspect' and verdict = 'environment');

-- A flaky case that has now stayed bad for three more runs is no longer flipping.
insert into staging.changes by name
select changes.* replace (tonight.night as night, 'raised' as verdict, 'stuck' as rule)
from staging.changes
inner join tonight on changes.series_id = tonight.series_id and changes.level_from = tonight.starts[1]
where
    changes.verdict = 'flaky' and changes.direction = 1 and tonight.level_length = changes.span + 3
    and tonight.series_id not in (select candidates.series_id from candidates where candidates.rule != 'suspect');
