-- The rows of staging.paired_changes, with what each has established. `conclusion` is:
--   worse, better  a change is shown
--   negligible     the interval is clear of zero, but the change is smaller than the metric's smallest to report
--   undecided      a change is likely, or one as large as the comparison's resolution is not ruled out, or the
--                  interval is wider than `compare.precision` asks
--   unchanged      otherwise
-- `undecided_because` says why no further round was run. It is the first of these that applies:
--   failure        a round failed
--   noise_floor    further rounds could not have narrowed the interval
--   budget         the case had used up `compare.budget`
--   max_rounds     it had as many rounds as are allowed
--   stopped        the experiment was interrupted, ran out of time, or was about another metric
create or replace view staging.paired_conclusions as
with spent as (
    select
        runs.run_id,
        results.stage,
        results.case_id,
        sum(results.seconds) as seconds,  -- of both sides
        bool_or(results.status != 'pass' and results.stage != 'watch') as has_failed
    from raw.runs
    cross join unnest([runs.run_id, runs.base_run]) as sides (side)
    inner join raw.results on sides.side = results.run_id
    where runs.base_run is not null
    group by all
),

-- A program's results are those of its first runs, so they do not include its rounds.
in_rounds as (
    select
        run_id,
        stage,
        case_id,
        sum(seconds) as seconds
    from raw.round
    group by all
),

with_settings as (
    select
        changes.*,
        spent.has_failed,
        coalesce(in_rounds.seconds, spent.seconds) >= (runs.config -> 'compare' ->> 'budget')::double as is_over_budget,
        case
            when changes.round_kind = 'cold' then $max_cold_compiles
            when changes.wanted_margin is null then (runs.config -> 'compare' ->> 'max_rounds')::integer
        end as max_rounds,
        coalesce(changes.resolution, ln(1 + (runs.config -> 'compare' ->> 'resolution')::double)) as sought
    from staging.paired_changes as changes
    inner join raw.runs using (run_id)
    left join spent using (run_id, stage, case_id)
    left join in_rounds using (run_id, stage, case_id)
)

select
    * exclude (has_failed, is_over_budget, max_rounds, sought),
    case
        when verdict != 'no change shown' then verdict
        when margin > wanted_margin then 'undecided'
        when is_shown or (abs(shift) > margin and not is_likely and largest_plausible <= sought) then 'negligible'
        when wanted_margin is null and (is_likely or largest_plausible > sought) then 'undecided'
        else 'unchanged'
    end as conclusion,
    case
        when conclusion != 'undecided' then null
        when has_failed then 'failure'
        when not can_narrow then 'noise_floor'
        when is_over_budget then 'budget'
        when rounds >= max_rounds then 'max_rounds'
        else 'stopped'
    end as undecided_because
from with_settings;
