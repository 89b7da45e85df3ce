"""Turn what a user gives, on the command line or in a form, into the argument of a flow."""

from dataclasses import replace
from pathlib import Path

from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.plan import Plan
from compilewatch.contract.programs import commands_of
from compilewatch.contract.stages import STAGES
from compilewatch.execution.plans import plan_for
from compilewatch.execution.run import Run
from compilewatch.experiments.bisection import Bisection
from compilewatch.experiments.confirmation import Suspects
from compilewatch.experiments.experiment import Experiment
from compilewatch.experiments.sides import Side, parse_side, sides_between
from compilewatch.planning.derived import only_cases
from compilewatch.planning.project import Project
from compilewatch.report.progress import Progress
from compilewatch.store.database import reading, refuse_newer_home
from compilewatch.store.runs import experiment_of, find_run


def run_in(project: Project, config: Config, environment: str, progress: Progress) -> Run:
    """Return an ordinary run in a named environment, such as a torch version."""
    plan = plan_for(project, config, progress)
    return Run.new(project.home, _compiling(parse_side(environment, plan, project.folder)).apply_to(plan), progress)


def comparison(home: Home, plan: Plan, base: str, head: str, folder: Path, progress: Progress) -> Experiment:
    """Return the comparison of two named environments. `folder` is where relative paths in the names start."""
    sides = parse_side(base, plan, folder), _compiling(parse_side(head, plan, folder))
    if sides[0].is_eager:
        if not (programs := commands_of(plan.cases.values())):
            raise UsageError(
                "--base eager compares a program: give its command after `--`. For a model, `run` compares with eager."
            )
        plan = only_cases(plan, programs, without=[each for each in STAGES if STAGES[each].takes_programs])
        sides = replace(sides[1], label=sides[0].label, is_eager=True), sides[1]  # the same torch and the same code
    return Experiment(home, plan, sides, progress)


def _compiling(side: Side) -> Side:
    if side.is_eager:
        raise UsageError("`eager` can only be the --base of `compare`. For a git branch of that name, give git:eager.")
    return side


def bisection(
    home: Home, plan: Plan, names: list[str], metric: str | None, folder: Path, progress: Progress
) -> Bisection:
    """Return a bisection over `names`, good end first. Given only the two ends, it looks up the versions between."""
    good, *between, bad = (_compiling(parse_side(name, plan, folder)) for name in names)
    if good == bad:
        raise UsageError(f"The good and the bad end are both {good.label}.")
    return Bisection(home, plan, [good, *(between or sides_between(good, bad, plan)), bad], metric, progress)


def suspects(
    home: Home, run_id: str | None, config: Config, progress: Progress, minutes: float | None = None
) -> Suspects:
    """Return the suspects of a run, by default the latest on the config's track."""
    refuse_newer_home(home)
    with reading(home) as database:
        latest = "select max_by(run_id, ordered_at) from runs where track = ? and experiment is null"
        run_id = find_run(database, run_id or database.execute(latest, [config.track]).fetchall()[0][0])
        if experiment_of(database, run_id):
            raise UsageError(f"The run {run_id} is part of an experiment, and so has no suspects.")
    return Suspects(home, run_id, config, progress, minutes)
