"""Look up the earlier runs that an incremental run may build on."""

from compilewatch.contract.home import Home
from compilewatch.contract.plan import Plan
from compilewatch.store.database import has_results, reading, retry_if_rebuilt
from compilewatch.store.select import select

_RECENT_PASSES = """
    with verdicts as (
        select
            case_id, run_id, bool_and(status = 'pass') as passed,
            row_number() over (partition by case_id order by ordered_at desc, run_id desc) as age
        from raw.results
        inner join runs using (run_id)
        where track = $track and device = $device and experiment is null and run_id != $run
            and stage in ('load', 'coverage', 'accuracy', 'performance')
        group by case_id, run_id, ordered_at
    ),
    streaks as (
        select *, bool_and(passed) over (partition by case_id order by age) as has_passed_since from verdicts
    )
    select case_id, count(*) as nights, list(run_id) filter (has_passed_since and age < $full_every) as run_ids
    from streaks
    anti join (from suspects where track = $track and device = $device) using (case_id)
    group by case_id
"""


@retry_if_rebuilt
def passing_runs(home: Home, run_id: str, plan: Plan) -> dict[str, list[str]]:
    """Return, by case id, the track's recent runs since which the case has always passed.

    A case is left out if it must be measured in full: it has a suspect, or tonight is its turn.
    """
    if not has_results(home):
        return {}
    every = plan.config.nightly.full_every
    with reading(home) as database:
        rows = select(database, _RECENT_PASSES, run_id, track=plan.config.track, device=plan.device, full_every=every)
    return {
        row["case_id"]: row["run_ids"]
        for row in rows
        # An id is a hash, so the turns of cases that were added together still fall on different nights.
        if row["case_id"] in plan.cases and row["run_ids"] and (row["nights"] + int(row["case_id"], 16)) % every
    }
