-- Decides on which runs the machine itself changed speed, from the run times whose code has not changed.
-- Takes: `noisy_points`, `batch` and staging.machine_levels.
-- Yields: the batch's rows of that table, corrected. A run's `step` is 0 unless nearly all those times moved together.
-- A series that missed some runs has the machine's steps in those runs taken off its move. So one step can alter a
-- later one, and this script is repeated until it changes no row.
create or replace temp table machine_steps as
with moves as (
    select
        points.night,
        points.model,
        points.timing,
        points.code,
        least(points.learned_sigma, $unmoved_max_sigma) as sigma,
        tonight.level - tonight.step - last_measured.level as missed_steps,
        points.move - missed_steps as move
    from noisy_points as points
    inner join staging.machine_levels as tonight on points.night = tonight.night
    inner join staging.machine_levels as last_measured on points.previous_night = last_measured.night
    where points.is_new and points.kind = 'time' and points.timing is not null and points.same_code
),

common as (
    select
        night,
        median(move) as common_move,
        $median_error_per_mad * mad(move) / sqrt(count(*)) as standard_error,
        median(move) filter (where timing = 'eager_ms') as eager_move,
        count(distinct model) as models,
        count(code) > count(*) / 2 as code_known
    from moves
    group by night
),

followers as (
    select
        night,
        sign(common_move) * move as move_along,
        $followed * abs(common_move) - $unmoved_sigmas * sigma as move_needed
    from moves
    inner join common using (night)
),

unmoved as (
    select
        night,
        avg((move_along < move_needed)::integer) as unmoved_share
    from followers
    group by night
),

tested as (
    select
        *,
        models >= if(code_known, $machine_min_models, $machine_min_models_unknown_code) as has_enough_models,
        abs(common_move) > greatest($machine_min_change, $machine_standard_errors * standard_error) as is_clear,
        unmoved_share <= $machine_max_unmoved as nearly_all_followed,
        -- If eager times did not move, the cause is the compiler's runtime and not the machine.
        coalesce(eager_move / common_move > $machine_min_eager_move, true) as eager_followed,
        -- Sums of multiples of 2^-30 are exact, so a level does not depend on how the runs were split into batches.
        round(common_move * 2 ** 30) / 2 ** 30 as rounded_move
    from common
    inner join unmoved using (night)
)

select
    night,
    models,
    code_known,
    if(has_enough_models and is_clear and nearly_all_followed and eager_followed, rounded_move, 0) as step
from tested;

update staging.machine_levels set models = machine_steps.models, code_known = machine_steps.code_known
from machine_steps
where machine_levels.night = machine_steps.night;

update staging.machine_levels set step = corrected.step, level = corrected.level
from (
    select
        night,
        coalesce(machine_steps.step, stored.step) as step,
        sum(coalesce(machine_steps.step, stored.step)) over (partition by track, device, machine order by night)
            as level
    from staging.machine_levels as stored
    left join machine_steps using (night)
) as corrected
where
    machine_levels.night = corrected.night
    and (machine_levels.step != corrected.step or machine_levels.level != corrected.level);
