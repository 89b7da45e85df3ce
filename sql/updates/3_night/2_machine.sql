-- Did the machine change speed? The witnesses are the run times whose code is what it was at their last point.
insert into staging.machine_levels by name
with run as (
    select
        night,
        track,
        device,
        machine
    from batch
    where night = getvariable('night')
),

before as (
    select coalesce(arg_max(earlier.level, earlier.night), 0) as level
    from staging.machine_levels as earlier
    semi join run using (track, device, machine)
),

-- A series that sat out some nights has not seen the steps that the machine took on them.
witnesses as (
    select
        tonight.model,
        tonight.metric,
        tonight.code,
        least(tonight.learned, 0.1) as sigma,
        tonight.x - tonight.xs[2] - (before.level - last_seen.level) as move
    from tonight
    inner join staging.machine_levels as last_seen on tonight.nights[2] = last_seen.night
    cross join before
    where tonight.metric in ('compiled_ms', 'eager_ms', 'kernel_ms') and tonight.same_code
),

common as (
    select
        median(move) as move,
        1.858 * mad(move) / sqrt(count(*)) as standard_error,
        median(move) filter (where metric = 'eager_ms') as eager_move,
        count(distinct model) as models,
        count(code) > count(*) / 2 as code_known
    from witnesses
),

unmoved as (
    select avg((sign(common.move) * witnesses.move < abs(common.move) / 3 - 1.4 * witnesses.sigma)::integer) as share
    from witnesses
    cross join common
),

verdict as (
    select
        common.models,
        common.code_known,
        if(
            common.models >= if(common.code_known, 3, 8)
            and abs(common.move) > greatest(0.02, 3 * common.standard_error)
            and unmoved.share <= 0.2
            -- If eager stood still, it was the compiler's runtime and not the machine.
            and coalesce(common.eager_move / common.move > 0.5, true),
            common.move, 0
        ) as step
    from common
    cross join unmoved
)

select
    run.*,
    verdict.*,
    before.level + verdict.step as level
from run
cross join verdict
cross join before;
