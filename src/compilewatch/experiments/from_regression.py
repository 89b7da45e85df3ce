"""Set up the bisection of a stored regression, between its last good and its first bad run."""

from dataclasses import replace

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.execution.run_journal import RunJournal
from compilewatch.experiments.bisection import Bisection
from compilewatch.experiments.sides import Side, plan_again, side_of_run, sides_between, torch_side
from compilewatch.experiments.target import BISECTABLE
from compilewatch.report.progress import Progress
from compilewatch.store.database import reading
from compilewatch.store.select import Row, select

# A finding groups the regressions of one case that began on the same run. This takes the best one to bisect from each
# finding, if its two runs were measured here and differ in torch or in the git revision.
_BISECTABLE_REGRESSIONS = """
    select regressions.*, (good_torch, good_git) != (bad_torch, bad_git) as torch_changed
    from regressions
    inner join runs as good on last_good_run = good.run_id
    inner join runs as bad on first_bad_run = bad.run_id
    where {which} and list_contains($metrics, metric) and 'import' not in (good.runner, bad.runner)
        and (torch_changed or good_revision != bad_revision)
    qualify row_number() over (partition by finding order by list_position($metrics, metric)) = 1
    order by severity desc, model
"""
# A fault that a campaign has just found has no history. It may have come with the track's latest change of torch.
_NEW_FAULTS = """
    select
        bad.run_id, null as finding, case_id, model, 'accuracy_status' as metric, true as torch_changed,
        arg_max(good.run_id, good.ordered_at) as last_good_run, bad.run_id as first_bad_run
    from (from raw.faults where run_id = $run)
    inner join cases using (run_id, case_id)
    inner join runs as bad using (run_id)
    inner join runs as good
        on (good.track, good.device) = (bad.track, bad.device) and good.ordered_at < bad.ordered_at
    where good.torch_version != bad.torch_version and good.runner != 'import' and good.experiment is null
    group by bad.run_id, case_id, model
    order by model
"""


def find_regression(home: Home, regression_id: str) -> Row:
    """Return the regression with this finding id or episode id, if it can be bisected."""
    if found := _select(home, "$run in (finding, episode)", regression_id):
        return found[0]
    raise UsageError(
        f"There is no regression {regression_id!r} whose two runs differ in torch or in a git revision. "
        "Give --good and --bad instead."
    )


def new_regressions(home: Home, run_id: str) -> list[Row]:
    """Return the open regressions that a run found and that have not been bisected, and then its new faults."""
    found = _select(home, "regressions.run_id = $run and regressions.state = 'open' and bisection is null", run_id)
    with reading(home) as database:
        return [*found, *select(database, _NEW_FAULTS, run_id)]


def bisection_of(home: Home, regression: Row, current: Config, progress: Progress) -> Bisection:
    """Return a bisection over torch versions if torch changed, and otherwise over the user's commits."""
    good, bad = (RunJournal.of(home, regression[key]) for key in ("last_good_run", "first_bad_run"))
    plan = plan_again(bad, current, {regression["case_id"]}, "bisect")
    start, end = (side_of_run(run, current, plan.checkout) for run in (good, bad))
    if regression["torch_changed"]:  # every version runs the bad run's source, so that only torch varies
        first, last = _torch_version(good), _torch_version(bad)
        last_side = replace(torch_side(last), commit=end.commit)
        between = [] if plan.config.python else sides_between(torch_side(first), last_side, plan)
        sides = [replace(start, label=first, commit=end.commit), *between, replace(end, label=last)]
    else:
        start, end = (_at_revision_of(run, end) for run in (good, bad))
        sides = [start, *sides_between(start, end, plan), end]
    return Bisection(home, plan, sides, regression["metric"], progress, regression)


def _select(home: Home, which: str, value: str) -> list[Row]:
    with reading(home) as database:
        return select(database, _BISECTABLE_REGRESSIONS.format(which=which), value, metrics=BISECTABLE)


def _torch_version(run: RunJournal) -> str:
    assert run.environment
    return run.environment.packages.get("torch", run.environment.torch_version)


def _at_revision_of(run: RunJournal, side: Side) -> Side:
    assert run.plan.checkout and run.plan.checkout.revision
    return replace(side, label=run.plan.checkout.revision[:12], commit=run.plan.checkout.revision)
