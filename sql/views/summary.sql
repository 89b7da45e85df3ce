-- One row per run, suite, device, mode, dtype and variant.
-- - A case has `passed` if it passed every stage that was planned for it.
-- - `pass_rate` is over the planned cases. A case that crashed, was skipped or has no result has not passed.
-- Reads the plan, its results and timings.
create or replace view summary as
with verdicts as (
    select
        run_id,
        case_id,
        bool_and(result.status is not distinct from 'pass') as passed,
        bool_and(result.status is not distinct from 'skipped') as skipped
    from raw.planned
    left join raw.results as result using (run_id, stage, case_id)
    group by run_id, case_id
),

-- The suites `operators` and `fuzz` each begin with a case that only lists the others.
listing_cases as (
    select
        run_id,
        case_id
    from cases
    where suite in ('operators', 'fuzz')
    qualify model = suite and bool_or(model != suite) over (partition by run_id, suite)
)

select
    cases.run_id,
    cases.suite,
    cases.device,
    cases.mode,
    cases.dtype,
    cases.variant,
    count(*) as planned,
    count(*) filter (where verdicts.passed) as passed,
    count(*) filter (where verdicts.skipped) as skipped,
    count(*) filter (where verdicts.passed) / count(*) as pass_rate,
    geomean(case
        when timing.stage = 'microbench' and cases.variant = 'eager' then 1
        else coalesce(timing.speedup, imported.measures['speedup'])
    end) as geomean_speedup
from cases
inner join verdicts using (run_id, case_id)
left join staging.timings as timing using (run_id, case_id)
left join staging.imported as imported using (run_id, case_id)
left join listing_cases as listing using (run_id, case_id)
where listing.case_id is null or not verdicts.passed
group by all;
