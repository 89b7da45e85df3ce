"""Plan the runs of `compilewatch diagnose`: of a config's models, or of what failed in an earlier run."""

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.plan import Plan
from compilewatch.contract.stages import DIAGNOSE, STAGES, with_needed_stages
from compilewatch.execution.plans import plan_for
from compilewatch.execution.run_journal import RunJournal
from compilewatch.experiments.sides import plan_again
from compilewatch.planning.config_file import load_config
from compilewatch.planning.derived import only_cases, pinned_to, with_settings
from compilewatch.planning.device import choose_device
from compilewatch.planning.project import Project
from compilewatch.report.progress import Progress
from compilewatch.store.database import reading, refuse_newer_home
from compilewatch.store.runs import find_run
from compilewatch.store.select import select

_OTHER_STAGES = STAGES.keys() - with_needed_stages([DIAGNOSE])
_HEAD_RUN = "select head_run from experiments where run_id = $run and head_run is not null"
# The ranks of a job repeat each other, so one call of each function is enough.
_SAVED_CALLS = """
    select arg_min(saved_case, (call, coalesce(rank, 0))) as saved_case from program_findings
    where run_id = $run and saved_case is not null
    group by case_id, function, file, line
"""
_UNSAVED_CALLS = """
    select function, arg_min(detail, call) as detail from program_findings
    where run_id = $run and kind in ('mismatch', 'error')
    group by case_id, function, file, line having count(saved_case) = 0
    order by function
"""


def plan_of_models(project: Project, config: Config, progress: Progress) -> Plan:
    """Return a plan that checks the config's models, and diagnoses those that fail."""
    no_models = UsageError(
        "Only models can be diagnosed, and none is selected. Give --model. For a program, watch it and then give "
        "that run's id."
    )
    if config.programs and not (config.models or config.suites):
        raise no_models
    plan = plan_for(project, config.model_copy(update={"stages": [DIAGNOSE]}), progress)
    if DIAGNOSE not in plan.stages:
        raise no_models
    return only_cases(plan, plan.cases, without=_OTHER_STAGES)


def earlier_run(home: Home, run_id: str | None) -> RunJournal:
    """Return a run, by default the latest. The id of a comparison or a bisection stands for its head."""
    refuse_newer_home(home)
    with reading(home) as database:
        run_id = find_run(database, run_id)
        heads = select(database, _HEAD_RUN, run_id)
    return RunJournal.of(home, heads[0]["head_run"] if heads else run_id)


def plans_of_failures(run: RunJournal, current: Config, progress: Progress) -> list[Plan]:
    """Return a plan for the run's failed cases, and one for each call that a watched program saved."""
    plans = [_plan_of_cases(run, current)] if run.failures else []
    with reading(run.home) as database:
        saved = sorted(row["saved_case"] for row in select(database, _SAVED_CALLS, run.run_id))
    for file in ((run.home.path / each).with_name("compilewatch.toml") for each in saved):
        if file.exists():
            plans.append(_plan_of_saved_call(run, Project(file.parent, file, run.home), current, progress))
        else:
            progress.say(f"The saved call in {file.parent} has been removed. Watch the program again.")
    return plans


def undiagnosable(run: RunJournal) -> list[str]:
    """Return a line for each function of a watched program that failed, and has no saved call."""
    with reading(run.home) as database:
        rows = select(database, _UNSAVED_CALLS, run.run_id)
    return [f"{row['function']} failed, but cannot be diagnosed: {row['detail']}" for row in rows]


def _plan_of_cases(run: RunJournal, current: Config) -> Plan:
    choose_device(run.plan.device)  # raises if the run was measured on a device that this machine does not have
    plan = plan_again(run, current, set(run.failures), current.track)
    plan = with_settings(only_cases(plan, plan.cases, _OTHER_STAGES), runner=run.runner, diagnose=current.diagnose)
    is_copy = run.plan.checkout and run.plan.checkout.is_copy  # its paths are then in our copy of that revision
    checkout = run.plan.checkout if is_copy else plan.checkout
    return plan.model_copy(update={"stages": {**plan.stages, DIAGNOSE: []}, "checkout": checkout})


def _plan_of_saved_call(run: RunJournal, saved: Project, current: Config, progress: Progress) -> Plan:
    """The call's config has the program's compile settings, and its interpreter if a stage can run in that."""
    config = load_config(saved.config_file, {"track": current.track})
    if "device" not in config.model_fields_set:  # the release 0.2 did not save it
        config = config.model_copy(update={"device": run.plan.device})
    plan = plan_of_models(saved, config.model_copy(update={"diagnose": current.diagnose}), progress)
    if config.python or run.environment is None:
        return plan
    then = run.plan_to_repeat(current).config
    keys = ("torch", "base_image", "packages", "index_url", "nightly_index_url")
    plan = with_settings(plan, runner=run.runner, **{key: getattr(then, key) for key in keys})
    if run.plan.is_attached:  # the program's own interpreter cannot run a stage, so one with its torch is built
        return with_settings(plan, torch=run.environment.torch_version)
    return pinned_to(plan, run.environment)
